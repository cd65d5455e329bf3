kernels:
  aclnnWave:
    params: x, out y, out slope
    model: y, slope = x.sin(), x.cos()
  aclnnStore:
    params: inout cache, x
    model: cache = x * 2
