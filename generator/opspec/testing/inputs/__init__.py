"""All that can change an op's test results, as keys. It runs none of what it reads, and does not import torch."""
