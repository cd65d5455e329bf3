"""Checks of the contract alone. They plan calls and run none."""
