"""The compile tier: `torch.compile` against eager."""
