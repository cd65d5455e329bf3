"""Each op's contract: its outputs, route and launches for any call. Nothing in this package imports torch."""
