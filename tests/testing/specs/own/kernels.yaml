kernels:
  aclnnScaleShift:
    params: x, scale, shift, double bias, out y, out total
    socs: [A2, A3, Ascend950]
    requires:
      - total.dtype == float32
    model: |
      y = x.float() * scale + shift + bias
      total = x.float().sum(-1)
