#pragma once

namespace op_infer {
constexpr int64_t MOST_AXES = 4;

c10::SmallVector<int64_t, 8> shape_without(const at::Tensor& tensor, at::IntArrayRef dims);
} // namespace op_infer

#define REQUIRE_FLOATING(tensor)                                                       \
    TORCH_CHECK(at::isFloatingType(tensor.scalar_type()), #tensor " must be floating", \
                OPS_ERROR(ErrCode::TYPE))
