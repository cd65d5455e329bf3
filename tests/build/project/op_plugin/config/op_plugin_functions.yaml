all_version: [v2.13]
official:
  - func: abs(Tensor self) -> Tensor
    acl_op: all_version
    op_api: all_version
  - func: abs.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
    acl_op: all_version
    op_api: all_version
autograd: []
custom:
  - func: probe(Tensor x, Tensor? maybe, Tensor[] many, Scalar scalar, int[] sizes, int[]? axes, bool[2] mask, str mode, ScalarType? dtype, float eps, int? wrap_as) -> (Tensor, Tensor, int)
    op_api: all_version
symint: []
quant: []
