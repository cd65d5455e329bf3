all_version: [v2.1, v2.6, v2.7, v2.12, v2.13, v2.14]
official:
  # Joins tensors.
  - func: cat(Tensor[] tensors, int dim=0) -> Tensor
    structured_delegate: cat.out
    op_api: all_version

  - func: neg(Tensor self) -> Tensor
    acl_op: all_version
    op_api: all_version  # 两条路径
    dvm: all_version
    gen_opapi:
      # The kernel keeps the dtype.
      out:
        size: self
        dtype: self
      exec: aclnnNeg

  - func: sqrt(Tensor self) -> Tensor
    op_api: [v2.1, newest]
    sparse: [v2.1, newest]
    gen_opapi:
      out: {size: self, dtype: self}
      exec: aclnnSqrt

  - func: exp(Tensor self) -> Tensor
    op_api: all_version
    gen_opapi:
      structured_inherit: exp.out

  - func: exp.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
    op_api: all_version
    gen_opapi:
      out: {size: self, dtype: self}
      exec: aclnnExp

autograd: []
custom:
  - func: npu_scale(Tensor x, Tensor? bias=None, float factor=2.) -> Tensor
    acl_op: all_version
    op_api: all_version
    exposed: [v2.7, newest]
    a_key_of_the_future: kept

  - func: npu_scale.twice(Tensor x) -> Tensor
    op_api: all_version

  - func: npu_tile(Tensor x, SymInt[] times) -> Tensor
    op_api: all_version

  - func: npu_halve(Tensor x, str side='left') -> Tensor
    acl_op: all_version
    op_api: all_version
  # The end of the custom ops.

symint:
  - func: npu_tile(Tensor x, SymInt[] times) -> Tensor
    op_api: all_version

quant: []
