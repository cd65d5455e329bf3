op: filled
doc: Has no tensor to take its device from.
inputs:
  size: "SymInt[]"
  lengths: {type: "Tensor? = None", on_host: true, dtype: [int64], min: 0}
keyword_inputs:
  device: Device? = None
outputs:
  y: {shape: size, dtype: float32}
op_api:
  steps: |
    total = 1
    if lengths is not None:
        total = sum(lengths.read_ints())
    aclnnFormsFill(total, y)
reference: y = torch.full(size, 1.0 if lengths is None else float(lengths.sum()))
