// Allocating outputs, and checking the ones that a caller supplies.
#include <ATen/MemoryOverlap.h>
#include <ATen/native/Resize.h>

#include "op_plugin/utils/op_api_common.h"
#include "torch_npu/csrc/core/npu/NPUFormat.h"

namespace opspec {
namespace {

// Narrower than ATen's test, as torch_npu's is: it looks only at contiguous tensors, and lets equal ranges pass.
bool overlap_partly(const at::Tensor& a, const at::Tensor& b)
{
    if (a.numel() == 0 || b.numel() == 0 || !a.is_contiguous() || !b.is_contiguous() ||
        a.storage().data() != b.storage().data()) {
        return false;
    }
    const auto bytes = [](const at::Tensor& tensor) {
        const int64_t begin = tensor.storage_offset() * tensor.element_size();
        return std::pair{begin, begin + tensor.numel() * tensor.element_size()};
    };
    return bytes(a) != bytes(b) && bytes(a).first < bytes(b).second && bytes(b).first < bytes(a).second;
}

} // namespace
} // namespace opspec

namespace at_npu::native {

at::Tensor OpPreparation::apply_tensor(const at::Tensor& src)
{
    return apply_tensor(src.sizes(), src.options(), src);
}

at::Tensor OpPreparation::apply_tensor(const at::Tensor& src, c10::IntArrayRef sizes)
{
    return apply_tensor(sizes, src.options(), src);
}

at::Tensor OpPreparation::apply_tensor(const at::Tensor& src, const c10::TensorOptions& options)
{
    return apply_tensor(src.sizes(), options, src);
}

at::Tensor OpPreparation::apply_tensor(c10::IntArrayRef sizes, const c10::TensorOptions& options, const at::Tensor& src)
{
    return apply_tensor_with_format(sizes, options, get_tensor_npu_format(src));
}

at::Tensor OpPreparation::apply_tensor_with_format(const at::Tensor& src, int64_t format, bool keep_format)
{
    return apply_tensor_with_format(src.sizes(), src.options(), format, keep_format);
}

at::Tensor OpPreparation::apply_tensor_with_format(const at::Tensor& src, c10::IntArrayRef sizes, int64_t format,
                                                   bool keep_format)
{
    return apply_tensor_with_format(sizes, src.options(), format, keep_format);
}

at::Tensor OpPreparation::apply_tensor_with_format(c10::IntArrayRef sizes, const c10::TensorOptions& options,
                                                   int64_t format, bool keep_format)
{
    if (options.dtype_opt() == at::kDouble) {  // no internal format holds float64
        format = FormatHelper::GetBaseFormat(static_cast<aclFormat>(format));
    }
    return empty_with_format(sizes, options, format, keep_format);
}

void OpPreparation::check_memory(const std::initializer_list<at::Tensor>& inputs,
                                 const std::initializer_list<at::Tensor>& outputs)
{
    for (const at::Tensor& output : outputs) {
        if (!output.defined()) {
            continue;
        }
        at::assert_no_internal_overlap(output);
        for (const at::Tensor& input : inputs) {
            TORCH_CHECK(!opspec::overlap_partly(output, input), "unsupported operation: an output shares part of its ",
                        "memory with an input. Clone one of them first.", PTA_ERROR(ErrCode::NOT_SUPPORT));
        }
    }
}

void OpPreparation::check_tensor(const std::initializer_list<at::Tensor>& src_list, at::Tensor& dst,
                                 at::ScalarType expect_dtype, c10::IntArrayRef expect_size)
{
    check_memory(src_list, {dst});
    TORCH_CHECK(dst.is_privateuseone(), "the output must be on the NPU, but is on ", dst.device(),
                OPS_ERROR(ErrCode::PARAM));
    TORCH_CHECK(dst.scalar_type() == expect_dtype, "expected dtype ", expect_dtype, " but got dtype ",
                dst.scalar_type(), OPS_ERROR(ErrCode::TYPE));
    if (dst.sizes().equals(expect_size)) {
        return;
    }
    const bool in_place = std::ranges::any_of(src_list, [&](const at::Tensor& src) { return src.is_same(dst); });
    TORCH_CHECK(!in_place, "output with shape ", dst.sizes(), " doesn't match the broadcast shape ", expect_size,
                OPS_ERROR(ErrCode::PARAM));
    if (at::native::resize_output_check(dst, expect_size)) {
        dst.resize_(expect_size);
    }
}

void OpPreparation::check_tensor(const std::initializer_list<at::Tensor>& src_list, at::Tensor& dst,
                                 c10::IntArrayRef expect_size)
{
    check_tensor(src_list, dst, dst.scalar_type(), expect_size);
}

void OpPreparation::check_tensor(const std::initializer_list<at::Tensor>& src_list, at::Tensor& dst,
                                 const at::Tensor& expect_tensor)
{
    check_tensor(src_list, dst, expect_tensor.scalar_type(), expect_tensor.sizes());
}

void OpPreparation::check_tensor(const std::initializer_list<at::Tensor>& src_list, at::Tensor& dst,
                                 const at::Tensor& expect_tensor, c10::IntArrayRef expect_size)
{
    check_tensor(src_list, dst, expect_tensor.scalar_type(), expect_size);
}

bool OpPreparation::IsCPUScalar(const at::Tensor& tensor)
{
    return tensor.dim() == 0 && !(tensor.defined() && tensor.is_privateuseone());
}

bool OpPreparation::is_scalar_wrapped_to_tensor(const at::Tensor& tensor)
{
    return IsCPUScalar(tensor);
}

at::Tensor OpPreparation::copy_tensor_host_to_device(const at::Tensor& cpu_tensor)
{
    const at::Device device(at::kPrivateUse1, c10_npu::current_device());
    return cpu_tensor.pin_memory().to(device, cpu_tensor.scalar_type(), /*non_blocking=*/true, /*copy=*/true);
}

at::Tensor OpPreparation::copy_scalar_to_device(const c10::Scalar& cpu_scalar, at::ScalarType scalar_data_type)
{
    return copy_tensor_host_to_device(c10::scalar_to_tensor(cpu_scalar).to(scalar_data_type));
}

at::Tensor OpPreparation::copy_scalar_to_device(const c10::Scalar& cpu_scalar, at::ScalarType scalar_data_type,
                                                const c10::Device device)
{
    const c10::DeviceGuard guard(device);
    return copy_scalar_to_device(cpu_scalar, scalar_data_type);
}

} // namespace at_npu::native
