"""Generated text to disk, without losing anything that a user wrote."""
