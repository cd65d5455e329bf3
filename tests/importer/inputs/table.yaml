all_version: [v2.1, v2.6, v2.7, v2.13]
official:
  - func: lerp.Tensor(Tensor self, Tensor end, Tensor weight) -> Tensor
    acl_op: all_version
    op_api: all_version
    gen_opapi:
      structured_inherit: lerp.Tensor_out
  - func: lerp.Tensor_out(Tensor self, Tensor end, Tensor weight, *, Tensor(a!) out) -> Tensor(a!)
    acl_op: v2.7, v2.13
    op_api: [v2.6, newest]
    gen_opapi:
      cpu_scalar_h2d: [end]
      cpu_scalar_op:
        - {param: weight, exec: aclnnBlendScalar}
      integral_identity_tensor: self
      out: {size: 'broadcast_ops_npu_output_size(self, end)', dtype: self, name: self}
      exec: aclnnBlend
  - func: lerp_.Tensor(Tensor(a!) self, Tensor end, Tensor weight) -> Tensor(a!)
    op_api: all_version
    gen_opapi:
      structured_inherit: lerp.Tensor_out
custom:
  - func: npu_pick(Tensor x, Tensor? w=None, int[]? axes=None, *, str form='none', float p=2) -> (Tensor, Tensor)
    op_api: all_version
    exposed: all_version
    gen_opapi:
      y:
        size: '{x.size(0) / 2, half}'
        dtype: 'w.has_value() && w->defined() ? w->scalar_type() : at::kFloat'
      z:
        size: 'rms_norm_npu_output_size(x, x)[1]'
        dtype: x
      new_params:
        half: 'std::max((int64_t)1, x.size(-1) % 3)'
        mode: 'npu_gelu_approximate_mode(form)'
        dims: 'axes.value_or(at::IntArrayRef{0, 1})'
        narrow: 'static_cast<float>(p)'
      exec: aclnnPick, x, w, dims, mode, narrow, y, z
  - func: npu_pick_grad.cache(Tensor grad, *, Tensor(a!) cache) -> Tensor(a!)
    op_api: all_version
    gen_opapi:
      exec: aclnnPickCache
  - func: npu_pick_grad(Tensor grad, bool[1] mask) -> Tensor
    op_api: all_version
    gen_opapi:
      out: {size: grad, dtype: grad}
      exec: aclnnPickGrad
