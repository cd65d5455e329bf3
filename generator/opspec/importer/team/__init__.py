"""Imports the C++ tree of a team that has its own kernels and registers its own ops."""
