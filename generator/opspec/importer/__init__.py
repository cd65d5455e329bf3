"""Turns op-plugin tables, aclnn headers and ATen schemas into the text of specs. Nothing here imports torch."""
