#include "op_plugin/AclOpsInterface.h"
#include "op_plugin/OpApiInterface.h"
#include "op_plugin/utils/op_api_common.h"

namespace op_api {
using npu_preparation = at_npu::native::OpPreparation;

at::Tensor abs(const at::Tensor& self)
{
    DO_COMPATIBILITY(aclnnAbs, acl_op::abs(self));
    at::Tensor out = npu_preparation::apply_tensor_without_format(self);
    EXEC_NPU_CMD(aclnnAbs, self, out);
    return out;
}

at::Tensor& abs_out(const at::Tensor& self, at::Tensor& out)
{
    DO_COMPATIBILITY(aclnnAbs, acl_op::abs_out(self, out));
    npu_preparation::check_tensor({self}, out, self.scalar_type(), self.sizes());
    EXEC_NPU_NO_FORMAT_CHECK_CMD(aclnnAbs, self, out);
    return out;
}
} // namespace op_api
