// Copyright (c) 2024 The Sample Authors
// Licensed for these tests.

#include "op_plugin/utils/op_api_common.h"

namespace op_api {
using npu_preparation = at_npu::native::OpPreparation;

namespace {
constexpr int64_t kMostAxes = 8;

// Only npu_scale needs this.
void check_rank(const at::Tensor& x) { TORCH_CHECK(x.dim() <= kMostAxes, "too many axes }"); }
} // namespace

static at::Tensor like(const at::Tensor& x) { return npu_preparation::apply_tensor_without_format(x); }

static int never_used() { return 0; }

/* 缩放 { */
at::Tensor npu_scale(const at::Tensor &x, const std::optional<at::Tensor> &bias, double factor)
{
    check_rank(x);
    at::Tensor y = like(x);
#if VERSION_BETWEEN(V2R7, VERSION_NEWEST)
    if (x.numel() > 0) {
#else
    if (x.numel() != 0) {
#endif
        EXEC_NPU_CMD(aclnnScale, x, bias, factor, y);
    }
    return y;
}

// An overload that has no spec, and calls the one above.
at::Tensor npu_scale(const at::Tensor& x)
{
    return like(x).copy_(npu_scale(x, c10::nullopt, 2.0));
}
} // namespace op_api
