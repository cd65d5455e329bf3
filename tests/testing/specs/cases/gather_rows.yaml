op: gather_rows
doc: An op with a narrow domain, and one of each kind of input.
inputs:
  x: {shape: [N, D], dtype: [float32, float16, bfloat16]}
  index: {shape: [K], dtype: [int32, int64], min: 0, max: N - 1}
  scale: {type: "Tensor?", broadcasts_to: x.shape, dtype: [float32, float16], cpu_scalar: true}
  mask: bool[2]
  mode: {type: 'str = "sum"', values: [sum, mean, max]}
where:
  - D % 16 == 0
checks:
  - {require: x.ndim == 2, message: x must be a matrix}
  - {require: mode != "max" or soc in Ascend950, message: max needs a 950}
out: out
outputs:
  y: {shape: [K, D], dtype: x.dtype}
op_api:
  fallback: acl_op
  steps: |
    if cann >= "8.3.RC1" and x.shape[0] == 1000:
        warn("only the example gets here")
    aclnnGatherRows(x, index, scale, mask, mode, y)
acl_op: hand_written
examples:
  - x=f16[1000, 16], index=int32[7], scale=None, mask=[True, True]
