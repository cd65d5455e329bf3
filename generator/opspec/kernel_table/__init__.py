"""What is known of CANN's aclnn kernels: prototypes, SoCs and dtypes, kept as a table of text."""
