"""Tests ops against their contracts."""
