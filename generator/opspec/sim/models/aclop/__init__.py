"""The aclop kernels. The signature of each model is its prototype, with CANN's names for the attributes."""
