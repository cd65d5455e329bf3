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
        const bool is_real_result = gradients.operands[index].source != Source::Argument && values[index].isScalar();
        if (is_real_result && at::GradMode::is_enabled()) {
            return false;
        }
    }
    return !is_traced(values);
}

} // namespace

Gradients::Gradients(c10::OperatorHandle handle, std::string forward_name, GradientFunction* in_cpp)
    : op(handle), forward(std::move(forward_name)), function(in_cpp)
{
    const std::map<std::string, Source> sources = {{"argument", Source::Argument},
                                                   {"result", Source::Result},
                                                   {"constant", Source::Constant},
                                                   {"grad", Source::Grad},
                                                   {"dense", Source::Dense},
                                                   {"written", Source::Written},
                                                   {"state", Source::State}};
    const std::vector<c10::Argument>& arguments = op.schema().arguments();
    for (size_t index = 0; index + 2 < arguments.size(); ++index) {
        const std::string& name = arguments[index].name();
        const size_t separator = name.find('_');
        operands.push_back({sources.at(name.substr(0, separator)), std::stoul(name.substr(separator + 1))});
    }
}

std::vector<at::Tensor> Gradients::compute(std::vector<c10::IValue> values, const Wanted& wanted) const
{
    if (function != nullptr && suits_cpp(*this, values)) {
        BackwardPass pass(*this, values, wanted);
        if (function(pass) && pass.lengths_fit) {
            return std::move(pass.given);
        }
    }
    values.emplace_back(at::IntArrayRef(wanted.edge_counts));
    values.emplace_back(c10::List<bool>(at::ArrayRef<bool>(wanted.needs)));
    // Not through the dispatcher, where vmap would look for a batching rule.
    op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, values);
    std::vector<at::Tensor> results;
    for (const c10::IValue& result : values.front().toListRef()) {
        results.push_back(result.isTensor() ? result.toTensor() : at::Tensor());
    }
    return results;
}

const Gradients* find_gradients(const c10::OperatorHandle& forward, const char* suffix, GradientFunction* function)
{
    const std::optional<c10::OperatorHandle> op = find_companion(forward, suffix);
    return op.has_value() ? new Gradients(*op, short_name(forward), function) : nullptr;
}

BackwardPass::BackwardPass(const Gradients& gradients, std::vector<c10::IValue>& operands, const Wanted& wanted)
    : gradients_(gradients), operands_(operands), wanted_(wanted), call_(operands.data())
{
    given.resize(first_edge(wanted.edge_counts.size()));
}

bool BackwardPass::is_within(std::initializer_list<size_t> arguments, std::initializer_list<size_t> results) const
{
    for (size_t position = 0; position < wanted_.needs.size(); ++position) {
        if (needs(position) && !contains(arguments, position)) {
            return false;
        }
    }
    bool reaches_another = false;
    for_each_tensor(operands_, [&](size_t index, const at::Tensor&) {
        const Gradients::Operand& operand = gradients_.operands[index];
        reaches_another = reaches_another || (operand.is_gradient() && !contains(results, operand.position));
    });
    return !reaches_another;
}

at::Tensor BackwardPass::grad(size_t position) const
{
    return tensor(index_of(Source::Grad, position));
}

at::TensorList BackwardPass::grad_list(size_t position)
{
    return read<at::TensorList>(index_of(Source::Grad, position));
}

void BackwardPass::give(size_t position, const at::Tensor& gradient)
{
    give_list(position, gradient);
}

void BackwardPass::give_list(size_t position, at::TensorList gradients)
{
    if (!needs(position)) {
        return;
    }
    if (std::ssize(gradients) == wanted_.edge_counts[position]) {
        std::ranges::copy(gradients, given.begin() + first_edge(position));
    } else {
        lengths_fit = false;
    }
}

size_t BackwardPass::first_edge(size_t position) const
{
    return std::accumulate(wanted_.edge_counts.begin(), wanted_.edge_counts.begin() + position, size_t{0});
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
