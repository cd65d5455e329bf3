"""Registers ops with PyTorch: their references, fakes and gradients, and the compiled library."""
