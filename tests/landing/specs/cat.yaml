op: cat
aten: true
doc: The checkout declares its list as at::ITensorListRef.
inputs:
  tensors: "Tensor[]"
  dim: int = 0
outputs:
  out: {shape: "replace(tensors[0].shape, dim, sum([each.shape[dim] for each in tensors]))", dtype: "tensors[0].dtype"}
op_api:
  steps: aclnnCat(tensors, dim, out)
