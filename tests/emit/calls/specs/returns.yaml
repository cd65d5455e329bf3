op: returns
doc: Gives x twice, in ways that could return its memory or other strides.
inputs:
  x: {shape: [N, H], dtype: [float32]}
  parts: {type: "Tensor[]", like: x}
  spare: {type: Tensor?, like: x}
  way: {type: int, min: 0, max: 16}
let:
  cast: x.to(float32)
outputs:
  y: {like: x}
  z: {like: x}
op_api:
  steps: |
    t = x.clone()
    if way == 0:
        t = x.to(float32)
    elif way == 1:
        t = dtype_cast(x, float32).contiguous()
    elif way == 2:
        t = format_cast(x.contiguous().reshape([-1]), ND).view([N, H])
    elif way == 3:
        t = x.sum([], False).sum_to_size([N, H])
    elif way == 4:
        t = x.chunk(1, 0)[0]
    elif way == 5:
        t = parts[0]
    elif way == 6:
        t = value_or(spare, x)
    elif way == 7:
        t = same(x)
    elif way == 8:
        t = cast
    elif way == 9:
        for part in parts:
            t = part
            break
    elif way == 10:
        t = x.transpose(0, 1).contiguous().clone().transpose(0, 1)
    elif way == 11:
        t = cat([x, x], 0).narrow(0, N, N)
    elif way == 12:
        t = x * 1
    elif way == 13:
        t = [each.contiguous() for each in parts][-1]
    elif way == 14:
        t = ops.hands_back(x)
    elif way == 15:
        t = x.clone().unsqueeze(0).expand([2, N, H]).narrow(0, 1, 1).squeeze(0)
    y = t.contiguous() if way == 16 else t.to(float32)
    z = y
reference: y, z = x, x
