op: ticket
doc: Calls the project's own C++.
inputs:
  x: Tensor
outputs:
  y: {like: x}
op_api:
  steps: aclnnFormsFill(next_ticket(x), y)
