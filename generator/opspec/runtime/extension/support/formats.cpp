// Storage formats. An NPU storage records the format, sizes and strides that it was made with, and a view that differs
// from them must be copied before an aclop kernel can use it.
#include "op_plugin/utils/op_api_common.h"

namespace opspec {
namespace {

torch_npu::NPUStorageDesc& description(const at::Tensor& tensor)
{
    TORCH_CHECK(tensor.is_privateuseone(), "Expected all tensors to be on the same device, but got one on ",
                tensor.device(), " where an NPU tensor is needed", OPS_ERROR(ErrCode::TYPE));
    return static_cast<torch_npu::NPUStorageImpl*>(tensor.storage().unsafeGetStorageImpl())->npu_desc_;
}

// A storage that torch made by itself has none. torch_npu hides its type, which is known by name until it has been seen.
bool has_description(const at::Tensor& tensor)
{
    static std::atomic<const std::type_info*> npu_storage = nullptr;
    const std::type_info& type = typeid(*tensor.storage().unsafeGetStorageImpl());
    if (&type != npu_storage && std::string_view(type.name()) == "N9torch_npu14NPUStorageImplE") {
        npu_storage = &type;
    }
    return &type == npu_storage;
}

bool is_whole_view(const at::Tensor& tensor)
{
    const torch_npu::NPUStorageDesc& storage = description(tensor);
    return tensor.sizes().equals(storage.base_sizes_) && tensor.strides().equals(storage.base_strides_);
}

// Whether `tensor` takes whole blocks of channels from an NC1HWC0 storage, and so still has that format.
bool is_channel_block_slice(const at::Tensor& tensor)
{
    constexpr int64_t block = 16;
    const torch_npu::NPUStorageDesc& storage = description(tensor);
    if (storage.npu_format_ != ACL_FORMAT_NC1HWC0 || tensor.dim() != 4 || tensor.is_contiguous()) {
        return false;
    }
    int64_t dense_stride = 1;
    for (int64_t dim = 3; dim > 0; --dim) {
        if (tensor.size(dim) != 1 && tensor.stride(dim) != dense_stride) {
            return false;
        }
        dense_stride *= tensor.size(dim);
    }
    int64_t block_numel = block;
    for (size_t dim = 2; dim < storage.base_sizes_.size(); ++dim) {
        block_numel *= storage.base_sizes_[dim];
    }
    return tensor.size(1) % block == 0 && tensor.storage_offset() % block_numel == 0;
}

// By torch_npu's convention, a plain storage is NCHW when it has four dimensions and ND otherwise.
at::Tensor named_by_rank(at::Tensor tensor)
{
    torch_npu::NPUStorageDesc& storage = description(tensor);
    const bool four = storage.storage_sizes_.size() == 4;
    if (storage.npu_format_ == (four ? ACL_FORMAT_ND : ACL_FORMAT_NCHW)) {
        storage.npu_format_ = storage.origin_format_ = four ? ACL_FORMAT_NCHW : ACL_FORMAT_ND;
    }
    return tensor;
}

} // namespace
} // namespace opspec

namespace at_npu::native {

aclFormat FormatHelper::GetBaseFormat(aclFormat format)
{
    switch (format) {
        case ACL_FORMAT_NHWC: return ACL_FORMAT_NHWC;
        case ACL_FORMAT_NCHW:
        case ACL_FORMAT_NC1HWC0:
        case ACL_FORMAT_FRACTAL_Z: return ACL_FORMAT_NCHW;
        case ACL_FORMAT_NCDHW:
        case ACL_FORMAT_NDHWC:
        case ACL_FORMAT_NDC1HWC0:
        case ACL_FRACTAL_Z_3D: return ACL_FORMAT_NCDHW;
        default: return ACL_FORMAT_ND;
    }
}

bool FormatHelper::IsBaseFormatType(aclFormat format)
{
    return GetBaseFormat(format) == format;
}

bool FormatHelper::IsOpInputBaseFormat(const at::Tensor& tensor)
{
    if (!tensor.defined() || !tensor.is_privateuseone()) {
        return true;
    }
    return !opspec::has_description(tensor) || IsBaseFormatType(opspec::description(tensor).npu_format_);
}

bool FormatHelper::IsOpInputBaseFormat(const std::optional<at::Tensor>& tensor)
{
    return !tensor.has_value() || IsOpInputBaseFormat(*tensor);
}

bool FormatHelper::IsOpInputBaseFormat(const at::TensorList& tensors)
{
    return std::ranges::all_of(tensors, [](const at::Tensor& tensor) { return IsOpInputBaseFormat(tensor); });
}

bool FormatHelper::IsOpInputBaseFormat(const std::optional<at::TensorList>& tensors)
{
    return !tensors.has_value() || IsOpInputBaseFormat(*tensors);
}

int64_t OpPreparation::get_tensor_npu_format(const at::Tensor& tensor)
{
    const torch_npu::NPUStorageDesc& storage = opspec::description(tensor);
    if (NpuUtils::check_match(&tensor) || opspec::is_channel_block_slice(tensor)) {
        return storage.npu_format_;
    }
    if (tensor.const_data_ptr() == nullptr) {
        return ACL_FORMAT_ND;
    }
    const size_t rank = tensor.sizes().size();
    const bool lost_axes = rank <= 4 && rank != storage.base_sizes_.size();
    return storage.origin_format_ == ACL_FORMAT_NCDHW && lost_axes ? ACL_FORMAT_NCHW : storage.origin_format_;
}

bool NpuUtils::check_match(const at::Tensor* tensor)
{
    if (!tensor->is_contiguous() || !opspec::is_whole_view(*tensor)) {
        return false;
    }
    const aclFormat format = opspec::description(*tensor).npu_format_;
    const bool padded = !FormatHelper::IsBaseFormatType(format) && format != ACL_FORMAT_NDHWC;
    return !padded || tensor->storage_offset() == 0;
}

at::Tensor NpuUtils::format_contiguous(const at::Tensor& src)
{
    if (!src.is_contiguous()) {
        return src.contiguous();
    }
    if (check_match(&src)) {
        return src;
    }
    const torch_npu::NPUStorageDesc& storage = opspec::description(src);
    const bool reshaped = !opspec::is_whole_view(src) && src.numel() == c10::multiply_integers(storage.base_sizes_);
    if (reshaped && !FormatHelper::IsBaseFormatType(storage.npu_format_)) {
        at::Tensor plain = custom_ops::npu_format_cast(src, FormatHelper::GetBaseFormat(storage.npu_format_));
        return opspec::named_by_rank(custom_ops::npu_reshape_out(plain, plain.sizes(), true, plain));
    }
    return opspec::named_by_rank(at::empty(src.sizes(), src.options()).copy_(src));
}

void NpuUtils::format_fresh_view(at::Tensor& view, const at::Tensor& values)
{
    view.copy_(values);
}

} // namespace at_npu::native
