"""Support files of the generated Python package."""
