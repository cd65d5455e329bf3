#include "extension/support/registration.h"

namespace op_api {
at::Tensor abs(const at::Tensor& self);
at::Tensor& abs_out(const at::Tensor& self, at::Tensor& out);
} // namespace op_api

namespace acl_op {
at::Tensor abs(const at::Tensor& self);
at::Tensor& abs_out(const at::Tensor& self, at::Tensor& out);
} // namespace acl_op

OPSPEC_REGISTER(abs)
{
    using Unary = at::Tensor(const at::Tensor&);
    registry.add<Unary>("abs", {.op_api = op_api::abs, .acl_op = acl_op::abs});
    registry.add<Unary>("abs.aclnn", {.op_api = op_api::abs});
    registry.add<Unary>("abs.aclop", {.acl_op = acl_op::abs});
    registry.add<Unary>("abs.any_format", {.op_api = op_api::abs, .acl_op = acl_op::abs, .internal_format_opapi = true});
    registry.add<at::Tensor&(const at::Tensor&, at::Tensor&)>("_abs_out",
        {.op_api = op_api::abs_out, .acl_op = acl_op::abs_out});
}
