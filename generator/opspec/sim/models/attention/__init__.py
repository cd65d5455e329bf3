"""Attention kernels, and the rotary embeddings and KV caches around them."""
