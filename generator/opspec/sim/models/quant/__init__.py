"""Quantisation, and the matmuls that take quantised operands."""
