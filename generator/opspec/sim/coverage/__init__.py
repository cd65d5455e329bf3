"""Measures how much of PyTorch and of torch_npu's own ops the simulator runs."""
