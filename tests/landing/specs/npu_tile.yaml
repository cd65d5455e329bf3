op: npu_tile
doc: It is defined twice, under version guards, and takes symbolic ints.
symint: true
inputs:
  x: Tensor
  times: "SymInt[]"
outputs:
  y: {shape: "tiled(x.shape, times)", dtype: x.dtype}
op_api:
  steps: aclnnSampleTile(x, times, y)
