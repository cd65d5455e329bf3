#pragma once

#include "../op_api_common.h"

namespace rowops {

inline std::tuple<at::Tensor, at::Tensor> row_quant(const at::Tensor& x, int64_t levels)
{
    TORCH_CHECK(x.dim() == 2, "x must be a matrix");
    TORCH_CHECK(levels >= 1 && levels <= 127, "levels must be from 1 to 127");
    at::Tensor y = at::empty(x.sizes(), x.options().dtype(at::kChar));
    at::Tensor scale = at::empty({x.size(0)}, x.options().dtype(at::kFloat));
    EXEC_NPU_CMD(aclnnRowQuant, x, levels, y, scale);
    return std::make_tuple(y, scale);
}

// This has a mistake on purpose, which the tutorial finds.
inline std::tuple<at::Tensor, at::Tensor> row_quant_meta(const at::Tensor& x, int64_t levels)
{
    at::Tensor y = at::empty_symint(x.sym_sizes(), x.options());
    at::Tensor scale = at::empty_symint({x.sym_size(0)}, x.options().dtype(at::kFloat));
    return std::make_tuple(y, scale);
}

} // namespace rowops
