"""YAML to a checked op."""
