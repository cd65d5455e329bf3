"""Compile generated C++ against torch_npu."""
