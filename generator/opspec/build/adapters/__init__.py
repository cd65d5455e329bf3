"""Compile a team's own adapter sources, unchanged and with no CANN, into a library for `opspec verify --against`."""
