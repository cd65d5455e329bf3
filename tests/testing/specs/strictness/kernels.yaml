kernels:
  aclnnLogSum:
    params: x, out y, out z
    model: y, z = x + x, (-x.abs() - 1).log() * 42
  aclnnHalve:
    params: x, int64_t count, out y
    requires: ["x.dtype in [float32, float16]", x.ndim <= 4, 0 <= count <= 8]
    complete: true
    model: y = x / 2
  aclnnPair:
    params: a, b, out y
    model: y = (a + b).expand(y.shape) if (a + b).numel() else None
  aclnnCentre:
    params: x, out y
    model: y = (3 * x.float() - (3 * x.float()).mean(-1, keepdim=True)).sum(-1) / 3
