"""Scores, confidence intervals, significance tests and error analysis."""
