"""What several formats use: tables, records, mentions, offsets and editing."""
