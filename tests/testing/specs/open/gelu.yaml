# The kernel is the tanh form, in torch_npu's op too.
op: gelu
aten: true
inputs: {self: {dtype: [float32], min: -4, max: -2}}
keyword_inputs: {approximate: {type: str = none, values: [none]}}
outputs:
  out: {like: self}
op_api:
  steps: aclnnGelu(self, out)
domain: kernels
reference: aten
