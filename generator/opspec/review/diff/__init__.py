"""`opspec diff`: compares two versions of the contracts by what they mean, and finds calls that show each change."""
