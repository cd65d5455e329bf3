"""Spec files to nodes that know their positions."""
