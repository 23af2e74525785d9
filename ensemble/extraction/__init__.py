"""Entities from new text."""
