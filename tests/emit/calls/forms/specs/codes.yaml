op: codes
doc: The numbers of a tensor's dtype and format.
inputs:
  x: Tensor
outputs:
  of_dtype: {type: int, value: torch_code(x.dtype)}
  of_format: {type: int, value: format_code(x.format)}
op_api:
  internal_formats: true
  steps: aclnnFormsFill(0.0, x.new_empty([1], float32))
reference: pass
