"""Rule functions that contracts share, each in a module of its own."""
