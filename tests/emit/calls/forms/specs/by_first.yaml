op: by_first
doc: Returns a real number that only the device has, and its gradient reads it.
inputs:
  x: {shape: [N], dtype: [float32]}
  factor: {shape: [], dtype: [float32], differentiable: false}
outputs:
  y: {like: x}
  read: float
op_api:
  steps: |
    read = float(factor.read())
    aclnnFormsScale(x, read, y)
reference: |
  read = factor.item()
  y = x * read
backward:
  x: grad_y * read
