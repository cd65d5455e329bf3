"""The device tier: the compiled C++, on the simulator or an NPU."""
