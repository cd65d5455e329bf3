"""The contracts as a static site, which opens from disk and loads nothing from elsewhere."""
