op: switches
doc: Reads torch_npu's options.
inputs:
  x: Tensor
outputs:
  formats: {type: bool, value: options.internal_formats}
  compatible: {type: bool, value: options.compatible}
  conv: {type: bool, value: options.conv_hf32}
  capturing: {type: bool, value: options.capturing}
op_api:
  steps: aclnnFormsNote(x, 0)
