"""The other fused kernels of language models."""
