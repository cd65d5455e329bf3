#ifndef OPSPEC_ARGUMENTS_H
#define OPSPEC_ARGUMENTS_H

#include <ATen/core/ivalue.h>

namespace opspec {

inline bool is_defined_tensor(const c10::IValue& value)
{
    return value.isTensor() && value.toTensor().defined();
}

inline bool is_tensor_list(const c10::IValue& value)
{
    return value.isList() && (value.isTensorList() || value.isOptionalTensorList());
}

// Calls `visit(position, tensor)` on each defined tensor, those in lists included.
template <typename Visit>
void for_each_tensor(at::ArrayRef<c10::IValue> arguments, Visit visit)
{
    for (size_t position = 0; position < arguments.size(); ++position) {
        const c10::IValue& argument = arguments[position];
        for (const c10::IValue& value : argument.isList() ? argument.toListRef() : at::ArrayRef(argument)) {
            if (is_defined_tensor(value)) {
                visit(position, value.toTensor());
            }
        }
    }
}

// Whether a mode or a subclass of Tensor sees the call, so that its sizes and numbers may be symbols.
inline bool is_traced(at::ArrayRef<c10::IValue> arguments)
{
    bool traced = c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::Python) ||
                  std::ranges::any_of(arguments, [](const auto& each) { return each.isSymInt() || each.isSymFloat(); });
    for_each_tensor(arguments, [&](size_t, const at::Tensor& tensor) {
        traced = traced || tensor.key_set().has(c10::DispatchKey::Python) ||
                 tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
    });
    return traced;
}

} // namespace opspec

#endif
