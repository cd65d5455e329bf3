"""The checked model: what specs mean, with no trace of YAML or of any output language."""
