"""Nodes to the typed model, reporting every fault on the way."""
