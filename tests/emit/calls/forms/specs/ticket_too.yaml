op: ticket_too
doc: Shares an external function's state with `ticket`.
inputs:
  x: Tensor
outputs:
  y: {like: x}
op_api:
  steps: aclnnFormsFill(next_ticket(x) + on_device(x.numel()), y)
