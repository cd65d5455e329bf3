op: noise
inputs:
  size: {type: "SymInt[]", min: 0, max: 4}
keyword_inputs:
  dtype: ScalarType = 6
  generator: Generator? = None
  layout: Layout? = None
  device: Device? = None
  memory_format: MemoryFormat? = contiguous_format
unsupported: [dtype, layout, memory_format]
outputs:
  y: {shape: size, dtype: dtype}
op_api:
  steps: |
    seed, offset = philox(generator, 4)
    aclnnTestNoise(seed, as_uint64(offset), y)
reference: y = torch.rand(size, generator=generator)
canonical: y = (0 <= y) & (y < 1)
