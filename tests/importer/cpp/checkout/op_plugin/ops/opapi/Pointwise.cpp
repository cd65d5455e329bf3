namespace op_api {
using npu_preparation = at_npu::native::OpPreparation;

static at::Tensor scaled(const at::Tensor& tensor, const at::Scalar& factor)
{
    at::Tensor product = npu_preparation::apply_tensor_without_format(tensor);
    EXEC_NPU_CMD(aclnnMuls, tensor, factor, product);
    return product;
}

at::Tensor tanh(const at::Tensor& self)
{
    DO_COMPATIBILITY(aclnnTanh, acl_op::tanh(self));
    if (self.dim() > 6) {
        return acl_op::tanh(self);
    }
    at::Tensor result = npu_preparation::apply_tensor_without_format(self);
    EXEC_NPU_CMD(aclnnTanh, self, result);
    return result;
}

at::Tensor npu_affine(const at::Tensor& self, const c10::optional<at::Tensor>& weight, c10::optional<double> shift)
{
    const at::Tensor& gain = c10::value_or_else(weight, [] { return at::Tensor(); });
    at::Tensor result = npu_preparation::apply_tensor_without_format(self);
    if (self.numel() == 0) {
        return result;
    }
    at::Tensor gained = gain.defined() ? at::mul(self, gain.to(self.scalar_type())) : self;
    float narrow_shift = shift.value_or(0.1);
    at::Scalar offset = narrow_shift;
    at::Scalar alpha = 1;
    EXEC_NPU_CMD(aclnnAdds, gained, offset, alpha, result);
    return result;
}

at::Tensor npu_weigh(at::TensorList tensors, int64_t step)
{
    TORCH_CHECK(!tensors.empty(), "there is nothing to weigh", OPS_ERROR(ErrCode::PARAM));
    std::vector<at::Tensor> parts;
    int64_t rows = 0;
    for (size_t i = 0; i < tensors.size(); i++) {
        if (tensors[i].size(0) == 0) {
            continue;
        }
        parts.push_back(scaled(tensors[i], static_cast<int64_t>(i + 1) * step / 2));
        rows += tensors[i].size(0);
    }
    auto shape = tensors[0].sizes().vec();
    shape[0] = rows;
    at::Tensor result = npu_preparation::apply_tensor_without_format(shape, tensors[0].options());
    at::TensorList joined = parts;
    int64_t dim = 0;
    EXEC_NPU_CMD(aclnnCat, joined, dim, result);
    return result;
}

at::Tensor npu_middle(const at::Tensor& self, int64_t margin)
{
    int64_t length = self.size(-1) - 2 * margin;
    if (length <= 0) {
        throw std::runtime_error("the margins leave nothing");
    }
    return at::flip(self.narrow(-1, margin, length), {-1}).abs();
}

// Each gate that holds sets one bit of the factor.
at::Tensor npu_stamp(const at::Tensor& self)
{
    int64_t factor = 0;
    if (c10_npu::GetSocVersion() >= c10_npu::SocVersion::Ascend910B1) {
        factor += 1;
    }
    if (IsGteCANNVersion("8.3.RC1", "CANN")) {
        factor += 2;
    }
    static const bool has_roll = check_aclnn_kernel_available("aclnnRoll");
    if (has_roll) {
        factor += 4;
    }
#if VERSION_BETWEEN(V2R1, V2R6)
    factor += 8;
#else
    factor += 16;
#endif
    return scaled(self, factor);
}
} // namespace op_api
