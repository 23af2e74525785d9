"""A file or a package for each built-in method of combining."""
