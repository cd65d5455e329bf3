#include "extension/support/gradients.h"

#include "extension/support/arguments.h"
#include "extension/support/package.h"

namespace opspec {
namespace {

bool contains(std::initializer_list<size_t> positions, size_t position)
{
    return std::find(positions.begin(), positions.end(), position) != positions.end();
}

// Python takes the traced passes, whose sizes may be symbols, and those that may be differentiated through a number.
bool suits_cpp(const Gradients& gradients, at::ArrayRef<c10::IValue> values)
{
    for (size_t index = 0; index < values.size(); ++index) {
        const c10::IValue& value = values[index];
        const bool is_real_result = gradients.operands[index].source != Source::Argument && value.isScalar();
        if (value.isSymInt() || value.isSymFloat() || (is_real_result && at::GradMode::is_enabled())) {
            return false;
        }
    }
    bool is_traced = c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::Python);
    for_each_tensor(values, [&](size_t, const at::Tensor& tensor) {
        is_traced = is_traced || tensor.key_set().has(c10::DispatchKey::Python) ||
                    tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
    });
    return !is_traced;
}

} // namespace

Gradients::Gradients(c10::OperatorHandle handle, std::string forward_name, GradientFunction* in_cpp)
    : op(handle), forward(std::move(forward_name)), function(in_cpp)
{
    const std::map<std::string, Source> sources = {{"argument", Source::Argument},
                                                   {"result", Source::Result},
                                                   {"constant", Source::Constant},
                                                   {"grad", Source::Grad},
                                                   {"dense", Source::Dense}};
    const std::vector<c10::Argument>& arguments = op.schema().arguments();
    for (size_t index = 0; index + 1 < arguments.size(); ++index) {
        const std::string& name = arguments[index].name();
        const size_t separator = name.find('_');
        operands.push_back({sources.at(name.substr(0, separator)), std::stoul(name.substr(separator + 1))});
    }
}

std::vector<at::Tensor> Gradients::compute(std::vector<c10::IValue> values, at::ArrayRef<bool> needs) const
{
    if (function != nullptr && suits_cpp(*this, values)) {
        BackwardPass pass(*this, values, needs);
        if (function(pass)) {
            return std::move(pass.given);
        }
    }
    values.emplace_back(c10::List<bool>(needs));
    // Not through the dispatcher, where vmap would look for a batching rule.
    op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, values);
    std::vector<at::Tensor> results;
    for (const c10::IValue& result : values.front().toListRef()) {
        results.push_back(result.isTensor() ? result.toTensor() : at::Tensor());
    }
    return results;
}

const Gradients* find_gradients(const c10::OperatorHandle& forward, GradientFunction* function)
{
    std::string name = short_name(forward);
    name.insert(std::min(name.find('.'), name.size()), "__gradients");
    const std::optional<c10::OperatorHandle> op = find_package_op(name);
    return op.has_value() ? new Gradients(*op, short_name(forward), function) : nullptr;
}

BackwardPass::BackwardPass(const Gradients& gradients, std::vector<c10::IValue>& operands, at::ArrayRef<bool> needs)
    : given(needs.size()), gradients_(gradients), operands_(operands), needs_(needs), call_(operands.data())
{
}

bool BackwardPass::is_within(std::initializer_list<size_t> arguments, std::initializer_list<size_t> results) const
{
    for (size_t position = 0; position < needs_.size(); ++position) {
        if (needs_[position] && !contains(arguments, position)) {
            return false;
        }
    }
    for (size_t index = 0; index < operands_.size(); ++index) {
        const Gradients::Operand& operand = gradients_.operands[index];
        if (operand.is_gradient() && tensor(index).defined() && !contains(results, operand.position)) {
            return false;
        }
    }
    return true;
}

at::Tensor BackwardPass::grad(size_t position) const
{
    return tensor(index_of(Source::Grad, position));
}

void BackwardPass::give(size_t position, const at::Tensor& gradient)
{
    if (needs_[position]) {
        given[position] = gradient;
    }
}

size_t BackwardPass::index_of(Source source, size_t position) const
{
    for (size_t index = 0; index < gradients_.operands.size(); ++index) {
        const Gradients::Operand& operand = gradients_.operands[index];
        const bool is_alike = operand.source == source ||
                              (source == Source::Result && operand.source == Source::Constant) ||
                              (source == Source::Grad && operand.source == Source::Dense);
        if (is_alike && operand.position == position) {
            return index;
        }
    }
    TORCH_CHECK(false, "the gradients of ", gradients_.forward, " read a value that the package does not save: its ",
                "library was built from another spec. Build it again.");
}

at::Tensor BackwardPass::tensor(size_t index) const
{
    return operands_[index].isTensor() ? operands_[index].toTensor() : at::Tensor();
}

PackageOp::PackageOp(const char* name)
{
    const std::optional<c10::OperatorHandle> op = find_package_op(name);
    TORCH_CHECK(op.has_value(), "a gradient calls ", name, ", which the package does not define");
    op_ = new c10::OperatorHandle(*op);
}

void PackageOp::call(std::vector<c10::IValue>& stack) const
{
    op_->callBoxed(stack);
}

} // namespace opspec
