"""Reviewing contracts: `show`, `diff` and the site. Nothing here imports torch or runs a spec's own Python."""
