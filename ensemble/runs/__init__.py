"""The config, the presets, and the run folder that training fills."""
