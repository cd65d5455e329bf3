all_version: [v2.1, v2.6, v2.7, v2.13]
backward:
- name: npu_pick(Tensor x, Tensor? w=None, int[]? axes=None, *, str form='none', float p=2) -> (Tensor, Tensor)
  output_differentiability: [true, false]
  x: npu_pick_grad(grads[0] * result1, grad_input_mask)
  w: non_differentiable
  version: [v2.1, newest]
