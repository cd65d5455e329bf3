"""`opspec verify`: our op against torch_npu's own."""
