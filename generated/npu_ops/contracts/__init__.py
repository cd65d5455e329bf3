"""The contracts: outputs, route and launches for any call."""
