"""Nodes to the model, reporting every fault on the way."""
