"""How good a prediction is, and how sure we can be of that."""
