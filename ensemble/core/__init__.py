"""The data model, and all that a tagger may import."""
