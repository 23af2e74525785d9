"""The ways to combine predictions, and the search for the best one."""
