#include "extension/support/vendor_call.h"

#include <ATen/core/dispatch/Dispatcher.h>

namespace opspec {
namespace {

// Without one of these, torch_npu would copy the tensors to the CPU and run the op there.
bool runs_on_npu(const c10::OperatorHandle& op)
{
    return op.hasKernelForDispatchKey(c10::DispatchKey::PrivateUse1) ||
           op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) ||
           op.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd);
}

// torch_npu registers several `out` tensors of a custom op as one list.
void gather_outs(const c10::FunctionSchema& schema, std::vector<c10::IValue>& stack)
{
    const std::vector<c10::Argument>& parameters = schema.arguments();
    if (stack.size() <= parameters.size() || parameters.empty() || parameters.back().name() != "out" ||
        parameters.back().type()->kind() != c10::TypeKind::ListType) {
        return;
    }
    std::vector<at::Tensor> outs;
    for (size_t index = parameters.size() - 1; index < stack.size(); ++index) {
        outs.push_back(stack[index].toTensor());
    }
    stack.resize(parameters.size());
    stack.back() = std::move(outs);
}

// Appends the defaults of the parameters that `stack` lacks, and says whether it then suits the schema.
bool complete(const c10::FunctionSchema& schema, std::vector<c10::IValue>& stack)
{
    const std::vector<c10::Argument>& parameters = schema.arguments();
    while (stack.size() < parameters.size() && parameters[stack.size()].default_value().has_value()) {
        stack.push_back(*parameters[stack.size()].default_value());
    }
    return std::equal(stack.begin(), stack.end(), parameters.begin(), parameters.end(),
                      [](const c10::IValue& value, const c10::Argument& parameter) {
                          const c10::TypePtr type = value.isTensor() ? c10::TensorType::get() : value.type();
                          // A Scalar may hold a bool, which is not one of the schema's numbers.
                          return type->isSubtypeOf(*parameter.type()) ||
                                 (value.isBool() && c10::NumberType::get()->isSubtypeOf(*parameter.type()));
                      });
}

} // namespace

std::optional<c10::OperatorHandle> find_op(const std::string& name)
{
    const size_t dot = name.find('.');
    const std::string overload = dot == std::string::npos ? "" : name.substr(dot + 1);
    return c10::Dispatcher::singleton().findSchema({name.substr(0, dot), overload});
}

std::vector<c10::IValue> call_vendor_boxed(const char* function, const char* name, std::vector<c10::IValue> stack,
                                           size_t results)
{
    const std::optional<c10::OperatorHandle> op = find_op(name);
    TORCH_CHECK_NOT_IMPLEMENTED(op.has_value() && runs_on_npu(*op), "this call needs ", function,
                                ", which is hand-written and so not in the extension, and torch_npu has no ", name,
                                " to call instead. Give that backend steps in the spec, or build it inside op-plugin.");
    const c10::FunctionSchema& schema = op->schema();
    gather_outs(schema, stack);
    TORCH_CHECK_NOT_IMPLEMENTED(complete(schema, stack) && (results == 0 || results == schema.returns().size()),
                                "this call needs ", function, ", which is hand-written and so not in the extension, ",
                                "and torch_npu's op has another schema: ", schema);
    const at::AutoDispatchBelowADInplaceOrView as_a_plain_function;
    op->callBoxed(stack);
    return stack;
}

} // namespace opspec
