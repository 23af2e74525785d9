"""A rule-based parser of references. `reference.parse_reference` is its entry point."""
