op: neg
aten: true
doc: It takes over from gen_opapi, and from a function whose helper a header declares.
inputs:
  self: Tensor
outputs:
  out: {like: self}
op_api:
  fallback: acl_op
  steps: aclnnNeg(self, out)
acl_op:
  steps: aclop.Neg(self, out=out)
