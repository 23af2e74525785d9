"""From a config to a run folder of trained taggers."""
