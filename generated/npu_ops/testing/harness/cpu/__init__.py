"""The CPU tier: the reference, the fake and the gradients, with no device."""
