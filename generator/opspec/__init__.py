"""Write a PyTorch op for Ascend NPUs once in YAML; get its C++, Python, tests and contract."""

__version__ = "0.1.0"
