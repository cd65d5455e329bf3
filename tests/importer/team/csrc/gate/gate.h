namespace shop {
constexpr int64_t WIDTH = 96;

inline at::Tensor gate(const at::Tensor& x, const c10::optional<at::Tensor>& bias, const at::Tensor& table,
                       at::Tensor& counts, double limit, int64_t groups, c10::string_view layout)
{
    const c10::OptionalDeviceGuard guard(device_of(x));
    TORCH_CHECK(layout == "rows", "only rows");
    TORCH_CHECK(x.dim() == 3 && x.size(2) == WIDTH, "x must be [batch, rows, 96]");
    TORCH_CHECK(groups > 2 && table.dim() == 2 && table.size(0) == groups * x.size(1), "a row for each group");
    TORCH_CHECK(counts.scalar_type() == torch::kInt64, "counts must be int64");
    at::Tensor y = at::empty(x.sizes(), x.options());
    EXEC_NPU_CMD(aclnnGate, x, bias, table, counts, limit, groups, y);
    return y;
}
}
