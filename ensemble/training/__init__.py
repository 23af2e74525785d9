"""Trains a run's taggers, each in a process of its own."""
