#pragma once

#include "../op_api_common.h"

namespace rowops {

inline at::Tensor row_affine(const at::Tensor& x, const std::optional<at::Tensor>& bias, double scale)
{
    TORCH_CHECK(x.dim() >= 1, "x must have an axis");
    if (bias.has_value()) {
        TORCH_CHECK(bias->dim() == 1 && bias->size(0) == x.size(-1), "bias must be as long as a row of x");
    }
    at::Tensor y = at::empty(x.sizes(), x.options());
    EXEC_NPU_CMD(aclnnRowAffine, x, bias, scale, y);
    return y;
}

inline at::Tensor row_affine_meta(const at::Tensor& x, const std::optional<at::Tensor>& bias, double scale)
{
    return at::empty_symint(x.sym_sizes(), x.options());
}

} // namespace rowops
