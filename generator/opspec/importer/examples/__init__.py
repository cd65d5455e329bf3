"""Finds calls that pass all of an imported op's checks, which few random calls do."""
