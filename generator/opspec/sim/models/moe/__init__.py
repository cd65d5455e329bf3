"""Mixture-of-experts kernels: choosing experts, and moving tokens to and from them."""
