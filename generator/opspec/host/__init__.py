"""What opspec needs of the machine that it runs on: a cache, a compiler and torch_npu."""
