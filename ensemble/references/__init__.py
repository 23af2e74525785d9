"""References: parsed into fields, linked to publications, and summed up by patent."""
