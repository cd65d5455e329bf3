"""What can be said of a checked op without any call: its routes, and what looks wrong in it."""
