namespace op_api {
using npu_preparation = at_npu::native::OpPreparation;

namespace {
enum BlendMode { ADD, SUBTRACT, MULTIPLY = 4 };

void blend_into(const at::Tensor& left, const at::Tensor& right, int64_t mode, at::Tensor& blended)
{
    at::Scalar one = 1;
    switch (mode) {
        case ADD:
            EXEC_NPU_CMD(aclnnAdd, left, right, one, blended);
            break;
        case SUBTRACT:
            EXEC_NPU_CMD(aclnnSub, left, right, one, blended);
            break;
        case MULTIPLY:
            EXEC_NPU_CMD(aclnnMul, left, right, blended);
            break;
        default:
            TORCH_CHECK(false, "there is no mode ", mode, OPS_ERROR(ErrCode::VALUE));
    }
}
} // namespace

at::Tensor npu_blend(const at::Tensor& self, const at::Tensor& other, int64_t mode)
{
    REQUIRE_FLOATING(self);
    auto shape = at::infer_size(self.sizes(), other.sizes());
    at::Tensor out = npu_preparation::apply_tensor_without_format(shape, self.options());
    blend_into(self, other, mode, out);
    return out;
}

at::Tensor& npu_blend_out(const at::Tensor& self, const at::Tensor& other, int64_t mode, at::Tensor& out)
{
    REQUIRE_FLOATING(self);
    auto shape = at::infer_size(self.sizes(), other.sizes());
    npu_preparation::check_tensor({self, other}, out, self.scalar_type(), shape);
    blend_into(self, other, mode, out);
    return out;
}

at::Tensor& npu_blend_(at::Tensor& self, const at::Tensor& other, int64_t mode)
{
    REQUIRE_FLOATING(self);
    self.copy_(op_api::npu_blend(self, other, mode));
    return self;
}
} // namespace op_api
