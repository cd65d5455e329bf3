"""Run the real torch_npu on a simulated device: `launch` starts a process on it, and `session` is used inside one."""
