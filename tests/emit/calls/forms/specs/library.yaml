kernels:
  aclnnFormsScale: {params: "x, double factor, out y", model: y = x * factor}
  aclnnFormsFill: {params: "double value, out y", model: "y = torch.full(y.shape, value)"}
  aclnnFormsNote: {params: "x, int64_t tag", model: "pass"}
  aclnnFormsPacked:
    params: x, out y
    requires: x.stride(-1) == 1
    model: y = x + 1
  aclnnFormsPositives:
    params: x, out values, out doubled
    model: |
      kept = x[x > 0]
      values = values.resize_(len(kept)).copy_(kept)
      doubled = doubled.resize_(2 * len(kept)).copy_(kept.repeat(2))
  aclnnFormsNoise:
    params: x, int64_t seed, int64_t offset, out y
    model: y = x * torch.rand(x.shape, generator=torch.Generator().manual_seed(hash((seed, offset))))
  aclnnFormsRoomy: {params: "x, out y", model: y = x + 1}

functions: |
  def scaled(x: Tensor, factor: float) -> Tensor:
      y = x.new_empty(x.shape, x.dtype)
      aclnnFormsScale(x, factor, y)
      return y

  def both_signs(x: Tensor) -> tuple[Tensor, Tensor]:
      return scaled(x, 1.0), scaled(x, -1.0)

  @external("team::next_ticket", header="csrc/tickets.h", sources=["csrc/tickets.cpp"])
  def next_ticket(x: Tensor) -> int:
      return 0

  @external("team::on_device", header="csrc/device.h", sources=["csrc/device.cpp"], simulate_with_model=True)
  def on_device(size: int) -> int:
      return 2 * size
