#include "extension/support/recorded.h"

#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/dynamo/compiled_autograd.h>

#include "extension/support/compat.h"

namespace opspec {
namespace {

using torch::autograd::InputMetadata;
using torch::autograd::variable_list;
using torch::dynamo::autograd::IValuePacker;

// The history of a non-differentiable result while a backward pass that reads it is itself recorded.
class UnknownDerivative final : public torch::autograd::Node {
public:
    UnknownDerivative(const Gradients& gradients, torch::autograd::edge_list edges)
        : Node(std::move(edges)), gradients_(gradients)
    {
    }

private:
    variable_list apply(variable_list&& grads) override
    {
        TORCH_CHECK_NOT_IMPLEMENTED(
            !grads[0].defined(), gradients_.forward,
            " has no second derivative: its backward reads an output that is not differentiable");
        return variable_list(num_outputs());
    }

    const Gradients& gradients_;
};

bool any_defined(const variable_list& grads)
{
    return std::any_of(grads.begin(), grads.end(), [](const at::Tensor& grad) { return grad.defined(); });
}

c10::IValue or_none(at::Tensor tensor)
{
    return tensor.defined() ? c10::IValue(std::move(tensor)) : c10::IValue();
}

// A compiled graph is made for one value of each argument that is no tensor. A number that the steps gave, such as a
// seed, may differ in each call, and so is an input of the graph.
bool is_graph_input(const Gradients::Operand& operand, const c10::IValue& value)
{
    return operand.source != Source::Argument &&
           (value.isInt() || value.isSymInt() || value.isDouble() || value.isSymFloat());
}

} // namespace

bool is_differentiable(const at::Tensor& tensor)
{
    return tensor.defined() && torch::autograd::isDifferentiableType(tensor.scalar_type());
}

Recorded::Recorded(const Gradients& gradients, torch::autograd::edge_list&& edges)
    : Node(std::move(edges)), gradients_(gradients), saved_(gradients.operands.size())
{
}

void Recorded::save_arguments(at::ArrayRef<c10::IValue> arguments, at::ArrayRef<size_t> written)
{
    for (size_t index = 0; index < saved_.size(); ++index) {
        const Gradients::Operand& operand = gradients_.operands[index];
        if (operand.source != Source::Argument) {
            continue;
        }
        const c10::IValue& value = arguments[operand.position];
        const bool is_written = std::find(written.begin(), written.end(), operand.position) != written.end();
        if (is_written && value.isTensor() && value.toTensor().defined()) {
            save(index, value.toTensor().clone());
        } else {
            save(index, value);
        }
    }
}

void Recorded::save_results(at::ArrayRef<c10::IValue> results)
{
    for (size_t index = 0; index < saved_.size(); ++index) {
        const Gradients::Operand& operand = gradients_.operands[index];
        if (operand.source == Source::Result || operand.source == Source::Constant) {
            save(index, results[operand.position]);
        }
    }
}

void Recorded::save(size_t index, const c10::IValue& value)
{
    if (value.isTensor()) {
        const bool is_output = gradients_.operands[index].source == Source::Result;
        saved_[index].tensor = torch::autograd::SavedVariable(value.toTensor(), is_output);
    } else {
        saved_[index].other = value;
    }
}

std::string Recorded::name() const
{
    return gradients_.op.operator_name().name;
}

void Recorded::release_variables()
{
    const std::lock_guard<std::mutex> lock(mutex_);
    for (Saved& saved : saved_) {
        saved.tensor.reset_data();
    }
}

variable_list Recorded::apply(variable_list&& grads)
{
    if (!any_defined(grads)) {
        return variable_list(num_outputs());
    }
    const std::lock_guard<std::mutex> lock(mutex_);
    std::vector<c10::IValue> values;
    values.reserve(saved_.size() + 1);
    size_t next_grad = 0;
    for (size_t index = 0; index < saved_.size(); ++index) {
        const Gradients::Operand& operand = gradients_.operands[index];
        if (!operand.is_gradient()) {
            values.push_back(unpack(index));
        } else if (const size_t at = next_grad++; !grads[at].defined() && needs_zeros(operand, at)) {
            values.emplace_back(input_metadata(at).zeros_like());
        } else {
            values.push_back(or_none(std::move(grads[at])));
        }
    }
    return gradients_.compute(std::move(values), needs());
}

c10::IValue Recorded::unpack(size_t index)
{
    at::Tensor tensor = saved_[index].tensor.unpack(getptr());
    if (!tensor.defined()) {
        return saved_[index].other;
    }
    const bool is_constant = gradients_.operands[index].source == Source::Constant;
    if (is_constant && at::GradMode::is_enabled() && is_differentiable(tensor)) {
        tensor = tensor.tensor_data();
        torch::autograd::set_history(tensor, compat::make_node<UnknownDerivative>(gradients_, next_edges()));
    }
    return tensor;
}

// Whether zeros stand for the gradient if it is absent. They cannot for a result that is absent itself.
bool Recorded::needs_zeros(const Gradients::Operand& operand, size_t grad_index) const
{
    return operand.source == Source::Dense && !input_metadata(grad_index).was_default_constructed();
}

Recorded::Needs Recorded::needs() const
{
    Needs needed;
    for (size_t position = 0; position < num_outputs(); ++position) {
        needed.push_back(task_should_compute_output(position));
    }
    return needed;
}

// Compiled autograd: all that tells this node from another, and then the node as a function that it can trace.

void Recorded::compiled_args(torch::dynamo::autograd::CompiledNodeArgs& args) const
{
    args.collect(c10::toString(gradients_.op.operator_name()));
    size_t next_grad = 0;
    for (size_t index = 0; index < saved_.size(); ++index) {
        const Gradients::Operand& operand = gradients_.operands[index];
        const Saved& saved = saved_[index];
        if (!operand.is_gradient()) {
            args.collect(saved.tensor, operand.source == Source::Result);
            if (is_graph_input(operand, saved.other)) {
                args.collect(saved.other);
            } else {
                args.collect(c10::str(saved.other));
            }
        } else if (const size_t at = next_grad++; needs_zeros(operand, at)) {
            args.collect(input_metadata(at));
        }
    }
    for (const bool is_needed : needs()) {
        args.collect(is_needed);
    }
}

variable_list Recorded::apply_with_saved(const variable_list& grads, torch::dynamo::autograd::SwapSavedVariables& swap)
{
    // For each operand: its constant, or else its place among the graph's inputs. That of a gradient describes zeros.
    std::vector<c10::IValue> constants(saved_.size());
    std::vector<std::optional<size_t>> places(saved_.size());
    std::vector<c10::IValue> inputs;
    std::vector<at::TypePtr> types;
    const auto add_input = [&](size_t index, c10::IValue value, at::TypePtr type) {
        places[index] = inputs.size();
        inputs.push_back(std::move(value));
        types.push_back(std::move(type));
    };

    size_t next_grad = 0;
    for (size_t index = 0; index < saved_.size(); ++index) {
        const Gradients::Operand& operand = gradients_.operands[index];
        Saved& saved = saved_[index];
        if (operand.is_gradient()) {
            if (const size_t at = next_grad++; needs_zeros(operand, at)) {
                swap.before(mutable_input_metadata(at));
                add_input(index, IValuePacker<InputMetadata>::pack(input_metadata(at)),
                          IValuePacker<InputMetadata>::packed_type());
                swap.after(mutable_input_metadata(at));
            }
        } else if (is_graph_input(operand, saved.other)) {
            swap.before(saved.other);
            add_input(index, saved.other, saved.other.type());
            swap.after(saved.other);
        } else {
            swap.before(saved.tensor);
            if (at::Tensor tensor = saved.tensor.unpack(getptr()); tensor.defined()) {
                add_input(index, std::move(tensor), at::TensorType::get());
            }
            swap.after(saved.tensor);
            constants[index] = saved.other;
        }
    }

    auto function = [&gradients = gradients_, constants, places,
                     needed = needs()](const variable_list& incoming, const std::vector<c10::IValue>& given) {
        if (!any_defined(incoming)) {
            return variable_list(needed.size());
        }
        std::vector<c10::IValue> values = constants;
        auto grad = incoming.begin();
        for (size_t index = 0; index < values.size(); ++index) {
            if (!gradients.operands[index].is_gradient()) {
                values[index] = places[index].has_value() ? given[*places[index]] : constants[index];
            } else if (const at::Tensor& tensor = *grad++; tensor.defined() || !places[index].has_value()) {
                values[index] = or_none(tensor);
            } else {
                values[index] = IValuePacker<InputMetadata>::unpack(given[*places[index]]).zeros_like();
            }
        }
        return gradients.compute(std::move(values), needed);
    };
    const auto& compiler = torch::dynamo::autograd::getPyCompilerInterface();
    const std::string bound =
        compiler->bind_function(swap.get_py_compiler(), "OpSpecBackward", std::move(function), types,
                                /*is_custom_function=*/true, /*is_traceable=*/true);
    const c10::IValue outputs = IValuePacker<std::vector<std::optional<InputMetadata>>>::pack(
        torch::dynamo::autograd::get_input_metadata(next_edges()));
    return compiler->call_function(swap.get_py_compiler(), "apply_functional", bound, grads, inputs, outputs);
}

} // namespace opspec
