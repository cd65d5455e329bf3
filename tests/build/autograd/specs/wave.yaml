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
overloads:
  undeclared: {}
  declared:
    outputs: {slope: {like: x, differentiable: false}}
  complete:
    backward: {x: grad_y * slope - grad_slope * y}
  unwritten:
    inputs: {keep: bool}
    let: {is_kept: keep and x.ndim > 0}
    outputs: {slope: {like: x, written_if: is_kept}}
    backward: {x: grad_y * slope - grad_slope * y}
  constant:
    outputs: {y: {like: x, differentiable: false}, slope: {like: x, differentiable: false}}
    backward: {}
  bare:
    backward: {}
  through_bare:
    outputs: {slope: {like: x, differentiable: false}}
    backward: {x: "ops.product.bare(grad_y, slope)"}
waive:
  maybe-unwritten: It is what the overload is for.
