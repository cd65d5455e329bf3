#include "extension/support/autocast.h"

#include <ATen/autocast_mode.h>

#include "extension/support/arguments.h"

namespace opspec {
namespace {

constexpr size_t most_remembered_calls = 256;

// It tells apart all the calls that the package's autocast.py does.
std::string kind_of_call(at::ArrayRef<c10::IValue> arguments)
{
    std::string kind;
    const auto add = [&](int64_t number) { kind.append(reinterpret_cast<const char*>(&number), sizeof(number)); };
    add(static_cast<int64_t>(at::autocast::get_autocast_dtype(at::kPrivateUse1)));
    for (const c10::IValue& argument : arguments) {
        add(argument.isNone());
        if (argument.isInt() || argument.isBool()) {
            add(argument.toScalar().toLong());
        } else if (argument.isString()) {
            add(argument.toStringView().size());
            kind += argument.toStringView();
        }
    }
    for_each_tensor(arguments, [&](size_t position, const at::Tensor& tensor) {
        add(position);
        add(static_cast<int64_t>(tensor.scalar_type()));
        add(tensor.dim());
        add(static_cast<int64_t>(tensor.device().type()));
    });
    return kind;
}

} // namespace

void AutocastKernel::operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, c10::Stack* stack)
{
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::DispatchKey::AutocastPrivateUse1);
    const size_t count = op.schema().arguments().size();
    const Casts casts = casts_for(torch::jit::last(*stack, count));
    size_t next = 0;
    const auto cast = [&](c10::IValue value) {
        const bool is_chosen = is_defined_tensor(value) && casts.chosen[next++];
        return is_chosen ? c10::IValue(value.toTensor().to(casts.dtype)) : value;
    };
    for (size_t position = 0; position < count && !casts.chosen.empty(); ++position) {
        c10::IValue& argument = torch::jit::peek(*stack, position, count);
        if (is_tensor_list(argument)) {
            c10::impl::GenericList items(argument.toList().elementType());
            for (const c10::IValue& item : argument.toListRef()) {
                items.push_back(cast(item));
            }
            argument = std::move(items);
        } else {
            argument = cast(std::move(argument));
        }
    }
    op.callBoxed(stack);
}

AutocastKernel::Casts AutocastKernel::casts_for(at::ArrayRef<c10::IValue> arguments)
{
    if (is_traced(arguments)) {
        return ask_package(arguments);
    }
    std::string kind = kind_of_call(arguments);
    std::unique_lock<std::mutex> lock(mutex_);
    if (const auto found = remembered_.find(kind); found != remembered_.end()) {
        return found->second;
    }
    lock.unlock(); // The package needs the GIL, which a thread that waits here might hold.
    Casts casts = ask_package(arguments);
    if (!casts.chosen.empty()) {
        lock.lock();
        if (remembered_.size() >= most_remembered_calls) {
            remembered_.clear();
        }
        remembered_.emplace(std::move(kind), casts);
    }
    return casts;
}

AutocastKernel::Casts AutocastKernel::ask_package(at::ArrayRef<c10::IValue> arguments) const
{
    c10::Stack stack = arguments.vec();
    chooser_.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, stack);
    Casts casts{.dtype = stack[0].toScalarType()};
    for (const c10::IValue& is_chosen : stack[1].toListRef()) {
        casts.chosen.push_back(is_chosen.toBool());
    }
    return casts;
}

} // namespace opspec
