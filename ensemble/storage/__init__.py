"""Bytes on disk: finding files, reading text, JSON and CSV, and writing whole or not at all."""
