"""Files in, core objects out, and back."""
