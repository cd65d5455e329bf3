all_version: [v2.1, v2.6, v2.7, v2.12, v2.13, v2.14]
backward:
# Linear in x.
- name: npu_scale(Tensor x, Tensor? bias=None, float factor=2.) -> Tensor
  x: grad * factor
  bias: non_differentiable
  result: x_t * factor
  version: [v2.1, newest]

- name: npu_tile(Tensor x, SymInt[] times) -> Tensor
  x: grad.sum_to_size_symint(x.sym_sizes())
  version: all_version
