op: scratch
doc: Gives 2 * x, working in place on what could be the caller's tensors.
inputs:
  x: {shape: [N, H], dtype: [float32, float16]}
  parts: {type: "Tensor[]", like: x}
  way: {type: int, min: 0, max: 9}
let:
  cast: x.to(float32)
outputs:
  y: {shape: x.shape, dtype: float32}
op_api:
  steps: |
    t = x.to(float32)
    if way == 0:
        aclnnDoubleInPlace(t)
    elif way == 1:
        view = t.transpose(0, 1)
        view.copy_(view * 2)
    elif way == 2:
        aclop.DoubleInPlace(x=t)
    elif way == 3:
        ops.doubles(t, 0)
    elif way == 4:
        t = same(x)
        aclnnDoubleInPlace(t)
    elif way == 5:
        for part in parts:
            aclnnDoubleInPlace(part)
            t = part
    elif way == 6:
        aclnnDoubleInPlace(cast)
        t = cast
    elif way == 7:
        x.contiguous().zero_()
        parts[0].fill_(7)
        t = x * 2
    elif way == 8:
        t = ops.hands_back(x)
        aclnnDoubleInPlace(t)
    else:
        t = x.clone()
        for turn in range(2):
            aclnnDoubleInPlace(t)
            if turn == 0:
                t = x.contiguous()
    y = t.to(float32)
reference: |
  parts[0].zero_()
  y = x.mul_(2)
