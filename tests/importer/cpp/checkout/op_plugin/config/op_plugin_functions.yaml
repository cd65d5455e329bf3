all_version: [v2.1, v2.6, v2.7, v2.13]
official:
  - func: tanh(Tensor self) -> Tensor
    acl_op: all_version
    op_api: all_version
custom:
  - func: npu_blend(Tensor self, Tensor other, int mode=0) -> Tensor
    op_api: all_version
  - func: npu_blend.out(Tensor self, Tensor other, int mode=0, *, Tensor(a!) out) -> Tensor(a!)
    op_api: all_version
  - func: npu_blend_(Tensor(a!) self, Tensor other, int mode=0) -> Tensor(a!)
    op_api: all_version
  - func: npu_fold(Tensor self, int[] dims, str how="sum") -> Tensor
    op_api: all_version
  - func: npu_spread(Tensor self, int[] dims) -> (Tensor, Tensor)
    op_api: all_version
  - func: npu_affine(Tensor self, Tensor? weight=None, float? shift=None) -> Tensor
    op_api: all_version
  - func: npu_weigh(Tensor[] tensors, int step) -> Tensor
    op_api: all_version
  - func: npu_middle(Tensor self, int margin) -> Tensor
    op_api: all_version
  - func: npu_stamp(Tensor self) -> Tensor
    op_api: all_version
