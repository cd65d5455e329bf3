op: every_type
versions: [2.7, newest]
inputs:
  x: {dtype: [uint8]}
  others: Tensor[]
  mask: bool[2]
  state: {type: "Tensor? = None", mutated: true}
  amount: Scalar? = None
  dims: int[]? = None
  weights: float[] = [1.5, 2]
  mode: {type: str = fast, values: {fast: 0, exact: 1}}
  note: str? = None
  kind: ScalarType? = None
keyword_inputs:
  min: SymInt = 1
  window: int[2] = 3
where: [x.ndim > 0]
unsupported:
  - window
let:
  count: max(min, mode.number, len(others))
outputs:
  y: {shape: doubled(x.shape), dtype: "value_or(kind, x.dtype)"}
  extra: {like: y, present_if: "mask[1]"}
  spare: {like: x, present_if: "mask[0]", absent: empty}
  tiny: {like: x, present_if: mode == "exact", absent: scalar}
  same: {alias: x}
op_api:
  formats: {y: ND, extra: NZ}
  steps: |
    if x.numel() == 0:
        return empty
    if cann < "8.5.0" or torch_version < "2.9" or not has_kernel(aclnnOther):
        warn("an old CANN")
    tiny.zero_()
    aclop.Weigh(x, host(x.shape, int64), out=spare, weights=weights, mode=mode, count=count, kind=x.dtype)
    aclnnEveryType(wrap(x.contiguous(), int4), others, amount, dims, mask, mode, note, 1e-3, count, y.dtype, state, y, extra)
