"""The built-in kinds of tagger. Each is found through its entry point."""
