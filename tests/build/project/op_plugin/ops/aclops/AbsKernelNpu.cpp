#include "op_plugin/AclOpsInterface.h"
#include "op_plugin/utils/OpAdapter.h"

namespace acl_op {
using npu_preparation = at_npu::native::OpPreparation;
using npu_utils = at_npu::native::NpuUtils;

at::Tensor abs(const at::Tensor& self)
{
    at::Tensor out = npu_preparation::apply_tensor(self);
    at_npu::native::OpCommand().Name("Abs").Input(self).Output(out).Run();
    return out;
}

at::Tensor& abs_out(const at::Tensor& self, at::Tensor& out)
{
    npu_preparation::check_tensor({self}, out, self);
    at::Tensor dense = npu_utils::format_contiguous(out);
    at_npu::native::OpCommand().Name("Abs").Input(self).Output(dense).Run();
    if (!npu_utils::check_match(&out)) {
        npu_utils::format_fresh_view(out, dense);
    }
    return out;
}
} // namespace acl_op
