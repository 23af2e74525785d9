"""Finds likely mistakes in gold labels, and mends those that the user accepts."""
