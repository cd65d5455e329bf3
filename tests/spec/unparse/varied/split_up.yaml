op: split_up
inputs:
  x: {shape: [R, C], dtype: [float32]}
  states: {type: "Tensor(a!)[]", like: x}
  widths: {type: "int[]", min: 0, max: 4}
outputs:
  ys: {for: width in widths, shape: [R, width], dtype: x.dtype, strides: "[1, R]"}
op_api:
  steps: |
    if options.capturing or x.storage_offset != 0:
        return acl_op
    found = empty([x.numel()], x.dtype)
    aclnnTestPositives(x, resized(found))
    for position, y in enumerate(ys):
        y.fill_(position + found.numel())
    states.copy_([scaled(state, TWICE) for state in states])
acl_op:
  steps: |
    for y in ys:
        aclop.TestOld(x, out=y)
