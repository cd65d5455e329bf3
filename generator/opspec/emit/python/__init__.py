"""An op as Python: its contract, its registration and its tests."""
