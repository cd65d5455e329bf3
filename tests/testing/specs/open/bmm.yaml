op: bmm
aten: true
inputs: {self: {shape: [B, M, K], dtype: [float32]}, mat2: {shape: [B, K, N], dtype: [float32]}}
outputs: {out: Tensor}
op_api: hand_written
domain: kernels
out: out
