op: survey
doc: Every kind of input that is not a plain tensor, and every kind of number.
inputs:
  x: {dtype: [float32]}
  extras: "Tensor?[]"
  weights: "Scalar[]"
  mask: "bool[2]? = None"
  sizes: "SymInt[]? = None"
keyword_inputs:
  memory_format: MemoryFormat = contiguous_format
  layout: Layout? = None
outputs:
  y: {like: x, strides: memory_format}
  maybe: {type: "Tensor?", like: x, present_if: "mask is not None and mask[1]"}
  given: {type: int, value: "len([extra for extra in extras if extra is not None])"}
  total: {type: SymInt, value: "x.numel() + (0 if sizes is None else sum(sizes))"}
  half: {type: float, value: x.ndim / 2}
  is_strided: {type: bool, value: layout is not None and layout == strided}
  first: {type: Scalar, value: "weights[0]"}
op_api:
  steps: |
    aclnnFormsScale(x, 1.0, y)
    if maybe is not None:
        aclnnFormsScale(x, -1.0, maybe)
reference: |
  y = x
  maybe = -x
