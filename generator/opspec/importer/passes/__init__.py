"""Rewrites of translated statements, which make them read as if a person had written them."""
