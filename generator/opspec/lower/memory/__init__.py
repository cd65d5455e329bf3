"""Keeps memory apart: an analysis of which tensors may share it, and the copies that follow from that."""
