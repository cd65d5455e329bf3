"""Rule functions that contracts share."""
