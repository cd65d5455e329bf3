op: note
doc: Is called only for what it does on the device.
inputs:
  x: Tensor
  tag: int
outputs: {}
op_api:
  steps: aclnnFormsNote(x, tag)
reference: print("note", tag)
