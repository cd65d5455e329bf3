namespace op_api {
using npu_preparation = at_npu::native::OpPreparation;

static const std::map<std::string, double> SIGNS = {{"sum", 1.0}, {"debt", -1.0}};

at::Tensor npu_fold(const at::Tensor& self, at::IntArrayRef dims, c10::string_view how)
{
    TORCH_CHECK(self.dim() <= op_infer::MOST_AXES, "self has ", self.dim(), " axes", OPS_ERROR(ErrCode::PARAM));
    std::string name(how);
    TORCH_CHECK(SIGNS.count(name) > 0, "没有这种方式: " + name + OPS_ERROR(ErrCode::NOT_SUPPORT));
    at::ScalarType wide = self.scalar_type() == at::kHalf ? at::kFloat : self.scalar_type();
    at::Tensor total = npu_preparation::apply_tensor_without_format(op_infer::shape_without(self, dims),
                                                                    self.options().dtype(wide));
    bool keepdim = false;
    EXEC_NPU_CMD(aclnnReduceSum, self, dims, keepdim, wide, total);
    if (name == "sum") {
        return total;
    }
    // 欠款是负数
    at::Scalar sign = SIGNS.at(name);
    EXEC_NPU_CMD(aclnnInplaceMuls, total, sign);
    return total;
}

struct Extremes {
    at::Tensor least;
    at::Tensor most;
};

std::tuple<at::Tensor, at::Tensor> npu_spread(const at::Tensor& self, at::IntArrayRef dims)
{
    auto allocate = [&]() {
        return npu_preparation::apply_tensor_without_format(self, op_infer::shape_without(self, dims));
    };
    Extremes found{allocate(), allocate()};
    bool keepdim = false;
    EXEC_NPU_CMD(aclnnAmin, self, dims, keepdim, found.least);
    EXEC_NPU_CMD(aclnnAmax, self, dims, keepdim, found.most);
    return std::make_tuple(found.least, found.most);
}
} // namespace op_api
