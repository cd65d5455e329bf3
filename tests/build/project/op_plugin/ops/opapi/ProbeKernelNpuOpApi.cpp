#include "op_plugin/OpApiInterface.h"
#include "op_plugin/utils/op_api_common.h"
#include "op_plugin/utils/opspec/answer.h"

namespace op_api {
std::tuple<at::Tensor, at::Tensor, int64_t> probe(const at::Tensor& x, const c10::optional<at::Tensor>& maybe,
    at::TensorList many, const at::Scalar& scalar, at::IntArrayRef sizes, at::OptionalIntArrayRef axes,
    std::array<bool, 2> mask, c10::string_view mode, c10::optional<at::ScalarType> dtype, double eps,
    c10::optional<int64_t> wrap_as)
{
    at::Tensor out = at_npu::native::OpPreparation::apply_tensor(op_api::abs(x));
    TensorWrapper wrapped = make_wrapper(x, wrap_as);
    std::string mode_text(mode);
    char* mode_chars = mode_text.data();
    at::ScalarType out_dtype = dtype.value_or(at::kFloat);
    float narrow = static_cast<float>(eps);
    int8_t cube = op_plugin::utils::get_cube_math_type_with_passthrough();
    EXEC_NPU_CMD(aclnnProbe, wrapped, maybe, many, scalar, sizes, axes, mask, mode_chars, out_dtype, eps, narrow, cube, out);
    return {out, at::Tensor(), *answer()};
}
} // namespace op_api
