"""The typed model to the text of generated files."""
