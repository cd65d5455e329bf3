#include "extension/support/registration.h"

namespace op_api {
std::tuple<at::Tensor, at::Tensor, int64_t> probe(const at::Tensor&, const c10::optional<at::Tensor>&, at::TensorList,
    const at::Scalar&, at::IntArrayRef, at::OptionalIntArrayRef, std::array<bool, 2>, c10::string_view,
    c10::optional<at::ScalarType>, double, c10::optional<int64_t>);
} // namespace op_api

OPSPEC_REGISTER(probe)
{
    registry.add<decltype(op_api::probe)>("probe", {.op_api = op_api::probe});
}
