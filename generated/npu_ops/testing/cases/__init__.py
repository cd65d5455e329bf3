"""Draws calls from a contract. Nothing here imports torch."""
