"""Jinja templates, and the support files that are copied into `generated/` as they are."""
