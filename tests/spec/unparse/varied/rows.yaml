op: rows
inputs:
  x: {shape: [R, C], dtype: [float32]}
keyword_inputs:
  workspace: Tensor? = None
outputs:
  y: {like: x, strides: x}
op_api:
  steps: |
    source = x if x.stride(1) == 1 else x.clone().contiguous()
    aclnnTestRows(source, source.stride(0), y, workspace=workspace)
reference: y = x + 1
