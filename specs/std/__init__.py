"""Rule functions and kernel declarations that every project sees."""
