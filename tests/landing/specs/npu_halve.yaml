op: npu_halve
doc: The spec is only for newer releases, and says nothing of acl_op.
versions: [2.7, newest]
inputs:
  x: Tensor
  side: str = "left"
outputs:
  y: {shape: "replace(x.shape, -1, x.shape[-1] // 2)", dtype: x.dtype}
op_api:
  steps: aclnnSampleHalve(x, side == "left", y)
