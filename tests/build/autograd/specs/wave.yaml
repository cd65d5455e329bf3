# sin(x), with its slope as a second output that the backward reads.
op: wave
inputs:
  x: {dtype: [float32]}
outputs:
  y: {like: x}
  slope: {like: x}
op_api:
  steps: aclnnWave(x, y, slope)
reference: y, slope = x.sin(), x.cos()
backward:
  x: grad_y * slope
overloads:  # `tag` is there only because C++ tells overloads apart by their inputs' types
  undeclared: {}
  declared:
    inputs: {tag: int = 0}
    outputs: {slope: {like: x, differentiable: false}}
  complete:
    inputs: {tag: float = 0.0}
    backward: {x: grad_y * slope - grad_slope * y}
  unwritten:
    inputs: {keep: bool}
    let: {is_kept: keep and soc not in Ascend310P}
    outputs: {slope: {like: x, written_if: is_kept}}
    backward: {x: grad_y * slope - grad_slope * y}
  constant:
    inputs: {tag: Scalar = 0}
    outputs: {y: {like: x, differentiable: false}, slope: {like: x, differentiable: false}}
    backward: {}
  bare:
    inputs: {tag: "int? = None"}
    backward: {}
  through_bare:
    inputs: {tag: "float? = None"}
    outputs: {slope: {like: x, differentiable: false}}
    backward: {x: "ops.product.bare(grad_y, slope)"}
  repeated:
    inputs: {tag: "bool? = None"}
    outputs: {again: {alias: slope}}
    backward: {x: grad_y * again - grad_slope * y}
  repeated_copy:
    inputs: {tag: "str? = None"}
    outputs: {again: {alias: slope}}
    op_api:
      steps: |
        aclnnMul(x, x, y)
        slope = x.to(float32)
    reference: y, slope = x * x, x
    backward: {x: grad_y * again * 2 + grad_slope}
waive:
  maybe-unwritten: It is what the overload is for.
