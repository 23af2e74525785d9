"""Finds likely mistakes in gold labels, and corrects those that the user accepts."""
