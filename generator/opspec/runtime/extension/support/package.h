// The ops that the Python package has defined. Other libraries may have ops in the same namespace.
#ifndef OPSPEC_PACKAGE_H
#define OPSPEC_PACKAGE_H

#include <ATen/core/dispatch/Dispatcher.h>

namespace opspec {

// `names` is a null-terminated list of full names, such as `npu_ops::add.Tensor`.
void set_package_ops(const char* const* names);

// The op named like `add.Tensor`, with no namespace.
std::optional<c10::OperatorHandle> find_package_op(const std::string& name);

// An op that the package defines to serve another, such as `add__gradients.Tensor` for `add.Tensor`.
std::optional<c10::OperatorHandle> find_companion(const c10::OperatorHandle& op, const char* suffix);

// The op's name without its namespace.
std::string short_name(const c10::OperatorHandle& op);

} // namespace opspec

#endif
