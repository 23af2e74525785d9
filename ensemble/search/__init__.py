"""The search for the best taggers, k and method."""
