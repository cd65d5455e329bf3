op: batch_norm_stats
aten: true
doc: The mean and the inverse deviation of each channel.

inputs:
  self: {shape: [_, channels, ...], dtype: [float32, float16, bfloat16]}
  eps: {type: float, samples: [1e-05, 0.1]}

let:
  axes: "[axis for axis in range(self.ndim) if axis != 1]"
checks:
  - require: self.ndim >= 2
    message: expected a tensor of at least 2 dimensions, but got {self.ndim}

outputs:
  mean: {shape: [channels], dtype: float32}
  invstd: {like: mean}

acl_op:
  formats: self
  steps: |
    x = dtype_cast(self, float32)
    aclop.ReduceMean(x, host(axes, int32), out=mean, keep_dims=False)
    centre = mean
    for axis in axes:
        centre = centre.unsqueeze(axis)
    aclop.ReduceStdWithMean(x, centre.expand(self.shape), out=invstd,
                            dim=axes, unbiased=False, keepdim=False, invert=True, epsilon=eps)

reference: |
  var, mean = torch.var_mean(self, [axis for axis in range(self.ndim) if axis != 1], correction=0)
  invstd = torch.rsqrt(var + eps)
