// Stands in for a backend that is written by hand in op-plugin, where torch_npu keeps its symbol hidden.
#ifndef OPSPEC_VENDOR_CALL_H
#define OPSPEC_VENDOR_CALL_H

#include "extension/support/call.h"

namespace c10 {
class OperatorHandle;
} // namespace c10

namespace opspec {

// The op named like `aten::add.Tensor`, if it has a schema.
std::optional<c10::OperatorHandle> find_op(const std::string& name);

std::vector<c10::IValue> call_vendor_boxed(const char* function, const char* name, std::vector<c10::IValue> stack,
                                           size_t results);

template <typename T>
T unbox_result(c10::IValue& value)
{
    if constexpr (std::is_same_v<T, at::Tensor>) {
        return value.isNone() ? at::Tensor() : std::move(value).toTensor();
    } else {
        return std::move(value).to<T>();
    }
}

template <typename Tuple, size_t... Index>
Tuple unbox_results(c10::IValue* values, std::index_sequence<Index...>)
{
    return Tuple(unbox_result<std::tuple_element_t<Index, Tuple>>(values[Index])...);
}

// The results that an op has left on the stack.
template <typename Result>
Result unbox(std::vector<c10::IValue>& results)
{
    if constexpr (requires { std::tuple_size<Result>::value; }) {
        return unbox_results<Result>(results.data(), std::make_index_sequence<result_count<Result>>{});
    } else if constexpr (!std::is_void_v<Result>) {
        return unbox_result<Result>(results[0]);
    }
}

// Calls torch_npu's op `name` in place of `function`, or raises if it has none that fits. That op chooses its backend
// from the same JIT mode, formats, kernels and SoC as ours did, and never calls an op of this package.
template <typename Result, typename... Args>
Result call_vendor(const char* function, const char* name, const Args&... args)
{
    std::vector<c10::IValue> results = call_vendor_boxed(function, name, {c10::IValue(args)...}, result_count<Result>);
    return unbox<Result>(results);
}

} // namespace opspec

#endif
