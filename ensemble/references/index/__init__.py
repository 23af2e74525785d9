"""The index of publications: a DuckDB file of records, with blocking keys to find them by."""
