op: scale
doc: Multiplies x by a factor.

inputs:
  x: {shape: [...batch, width], dtype: [float32, float16]}
  bias: {type: "Tensor? = None", shape: [width], dtype: x.dtype}
  factor: float = 2.0

let:
  is_wide: width > 4
checks:
  - require: factor != 0 and (is_wide or x.ndim > 0)
    message: the factor is {factor}

outputs:
  y: {shape: x.shape, dtype: x.dtype}

op_api:
  fallback: acl_op
  steps: |
    aclnnScale(x, bias, factor, y)
acl_op: hand_written

reference: |
  y = x * factor if bias is None else x * factor + bias
oracle: |
  y = torch.add(torch.zeros(()) if bias is None else bias, x, alpha=factor)
