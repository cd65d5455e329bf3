"""The aclnn kernels behind `torch.nn` and `torch.optim`."""
