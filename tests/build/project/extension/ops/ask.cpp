// Lets a test call the support layer's functions one at a time.
#include "extension/support/registration.h"
#include "op_plugin/utils/opspec/answer.h"
#include "torch_npu/csrc/core/npu/GetCANNInfo.h"

OPSPEC_REGISTER(ask)
{
    using at_npu::native::OpPreparation;
    using Tensor = const at::Tensor&;
    registry.add<int64_t(Tensor)>("answer", {.op_api = [](Tensor) { return *answer(); }});
    registry.add<int64_t(Tensor)>("soc", {.op_api = [](Tensor) { return static_cast<int64_t>(c10_npu::GetSocVersion()); }});
    registry.add<bool(Tensor, c10::string_view)>("cann_at_least",
        {.op_api = [](Tensor, c10::string_view version) { return IsGteCANNVersion(std::string(version), "CANN"); }});
    registry.add<bool(Tensor, c10::string_view)>("has_kernel",
        {.op_api = [](Tensor, c10::string_view name) { return check_aclnn_kernel_available(std::string(name)); }});
    registry.add<int64_t(Tensor)>("conv_math", {.op_api = [](Tensor) -> int64_t {
        TORCH_NPU_WARN_ONCE("conv_math was called");
        return OpPreparation::get_cube_math_type(at_npu::native::env::IsAllowConvHF32());
    }});
    registry.add<int64_t(Tensor, int64_t)>("round_trip", {.op_api = [](Tensor, int64_t dtype) {
        return static_cast<int64_t>(OpPreparation::convert_to_scalar_type(c10_npu::GetAclDataType(dtype)));
    }});
    registry.add<at::Tensor(Tensor, Tensor)>("to_device", {.op_api = [](Tensor scalar, Tensor like) {
        TORCH_CHECK(OpPreparation::IsCPUScalar(scalar), "not a CPU scalar", OPS_ERROR(ErrCode::PARAM));
        return OpPreparation::copy_scalar_to_device(scalar.item(), like.scalar_type(), like.device());
    }, .check_devices = false});
    registry.add<int64_t(Tensor, c10::SymInt, c10::SymIntArrayRef)>("pick",
        {.op_api = [](Tensor, c10::SymInt index, c10::SymIntArrayRef sizes) {
            return std::vector(sizes.begin(), sizes.end())[index.expect_int()].expect_int();
        }});
    registry.add<at::Tensor(Tensor, c10::string_view)>("borrow", {.op_api = [](Tensor x, c10::string_view name) {
        return opspec::call_vendor<at::Tensor>("acl_op::borrow", std::string(name).c_str(), x);
    }});
    registry.add<std::vector<at::Tensor>(const at::ITensorListRef&, const c10::List<c10::optional<at::Tensor>>&,
        c10::optional<at::TensorList>, const c10::optional<at::Scalar>&, at::ArrayRef<at::Scalar>,
        c10::optional<at::ArrayRef<double>>, at::OptionalIntArrayRef, at::OptionalSymIntArrayRef,
        c10::optional<c10::SymInt>, c10::optional<c10::string_view>, c10::optional<at::ScalarType>,
        c10::optional<at::Device>, c10::optional<at::MemoryFormat>, c10::optional<at::Generator>, std::array<bool, 2>)>(
        "forward", {.op_api = []<typename... Ts>(Ts... arguments) {
            return opspec::call_vendor<std::vector<at::Tensor>>("op_api::forward", "probe_ops::receive", arguments...);
        }});
}
