op: times
doc: Either factor may be a Python number.
inputs:
  self: {takes_number: true}
  other: {takes_number: true}
outputs:
  y: {shape: "broadcast(self.shape, other.shape)", dtype: "result_type(self, other)"}
op_api:
  steps: y = aten.mul(self, other)
reference: y = self * other
backward:
  self: (grad_y * other).sum_to_size(self.shape)
  other: (grad_y * self).sum_to_size(other.shape)
out: out
