#ifndef OPSPEC_ARGUMENTS_H
#define OPSPEC_ARGUMENTS_H

#include <ATen/core/ivalue.h>

namespace opspec {

// Calls `visit(position, tensor)` on each defined tensor, those in lists included.
template <typename Visit>
void for_each_tensor(at::ArrayRef<c10::IValue> arguments, Visit visit)
{
    for (size_t position = 0; position < arguments.size(); ++position) {
        const c10::IValue& argument = arguments[position];
        for (const c10::IValue& value : argument.isList() ? argument.toListRef() : at::ArrayRef(argument)) {
            if (value.isTensor() && value.toTensor().defined()) {
                visit(position, value.toTensor());
            }
        }
    }
}

} // namespace opspec

#endif
