op: product
inputs:
  self: {dtype: [float32]}
  other: {like: self}
outputs:
  result: {like: self}
op_api:
  steps: aclnnMul(self, other, result)
reference: result = (self * other).flatten().reshape(self.shape)
overloads:  # `tag` is there only because C++ tells overloads apart by their inputs' types
  default:
    out: out
    inplace: default
    backward: {self: grad_result * other, other: grad_result * self}
  bare:
    inputs: {tag: int = 0}
    inplace: bare
  by_result:
    inputs: {tag: float = 0.0}
    inplace: by_result
    backward: {self: grad_result * other, other: grad_result * result / other}
  partial:
    inputs: {tag: bool = False}
    backward: {self: grad_result * other}
  optional:
    inputs: {other: {type: "Tensor? = None", like: self}}
    op_api: {steps: "aclnnMul(self, self if other is None else other, result)"}
    reference: result = self * (self if other is None else other)
    backward:
      self: grad_result * (self * 2 if other is None else other)
      other: grad_result * self
  listed:
    inputs: {other: {type: "Tensor[]", like: self}}
    where: [len(other) == 1]
    op_api: {steps: "aclnnMul(self, other[0], result)"}
    reference: result = self * other[0]
    backward: {self: "grad_result * other[0]"}
