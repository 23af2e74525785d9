"""What the taggers built on torch share."""
