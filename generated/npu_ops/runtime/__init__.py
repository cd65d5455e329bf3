"""The code that generated ops run on. It is copied into `generated/` as it is, so its imports are relative."""
