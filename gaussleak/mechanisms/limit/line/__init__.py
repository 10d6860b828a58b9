"""The best mechanism for any laws on the line."""
