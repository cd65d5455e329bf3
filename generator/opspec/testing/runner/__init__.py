"""Runs the harness: in which processes, in which environments, and what is reported of it."""
