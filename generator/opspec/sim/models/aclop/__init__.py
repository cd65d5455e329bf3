"""The aclop kernels. The signature of each model is its prototype, and its attributes have the names that CANN gives."""
