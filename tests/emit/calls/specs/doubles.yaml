op: doubles
doc: Doubles x, through tensors that could be copies of it.
inputs:
  x: {shape: [N, H], dtype: [float32, float16], mutated: true}
  way: {type: int, min: 0, max: 4}
op_api:
  steps: |
    if way == 0:
        aclnnDoubleInPlace(x.contiguous())
    elif way == 1:
        t = x.transpose(0, 1).to(float32).reshape([-1])
        aclnnDoubleInPlace(t.unsqueeze(0))
    elif way == 2:
        for row in dense(x).chunk(N, 0):
            row.copy_(row * 2)
    elif way == 3:
        t = x.to(float32)
        aclnnDoubleInPlace(t)
        if x.dtype != float32:
            x.copy_(t)
    else:
        aclnnDoubleInPlace(x)
reference: x = 2 * x
