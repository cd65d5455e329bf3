#include "extension/support/recorded.h"

#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/dynamo/compiled_autograd.h>

#include "extension/support/arguments.h"
#include "extension/support/compat.h"

namespace opspec {
namespace {

using torch::autograd::variable_list;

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

// Calls `visit(place, value)` on each item of a list of tensors. An empty list is one value, like any other.
template <typename Visit>
void for_each_place(size_t operand, const c10::IValue& value, Visit visit)
{
    if (!is_tensor_list(value) || value.toListRef().empty()) {
        visit(Place{operand, false}, value);
        return;
    }
    for (const c10::IValue& item : value.toListRef()) {
        visit(Place{operand, true}, item);
    }
}

} // namespace

bool is_differentiable(const at::Tensor& tensor)
{
    return tensor.defined() && torch::autograd::isDifferentiableType(tensor.scalar_type());
}

bool any_defined(const variable_list& grads)
{
    return std::any_of(grads.begin(), grads.end(), [](const at::Tensor& grad) { return grad.defined(); });
}

void put(std::vector<c10::IValue>& operands, Place place, c10::IValue value)
{
    if (value.isTensor() && !value.toTensor().defined()) {
        value = c10::IValue();
    }
    c10::IValue& operand = operands[place.operand];
    if (!place.is_item) {
        operand = std::move(value);
        return;
    }
    if (operand.isNone()) {
        operand = c10::List<std::optional<at::Tensor>>();
    }
    operand.toList().push_back(std::move(value));
}

variable_list spread(const at::Tensor& zero, at::ArrayRef<std::optional<torch::autograd::InputMetadata>> edges)
{
    variable_list gradients;
    for (const auto& edge : edges) {
        gradients.push_back(edge.has_value() ? zero.to(edge->options()).expand_symint(edge->shape_as_dim_vector())
                                             : at::Tensor());
    }
    return gradients;
}

Recorded::Recorded(const Gradients& gradients, at::ArrayRef<c10::IValue> arguments) : gradients_(gradients)
{
    torch::autograd::edge_list edges;
    edges.reserve(arguments.size());
    for (const c10::IValue& argument : arguments) {
        const at::ArrayRef<c10::IValue> items = is_tensor_list(argument) ? argument.toListRef() : at::ArrayRef(argument);
        edge_counts_.push_back(items.size());
        for (const c10::IValue& item : items) {
            edges.push_back(is_defined_tensor(item) ? torch::autograd::impl::gradient_edge(item.toTensor())
                                                    : torch::autograd::Edge());
        }
    }
    set_next_edges(std::move(edges));
    saved_.reserve(gradients.operands.size());
}

Recorded::Recorded(const Gradients& gradients, torch::autograd::edge_list&& edges)
    : Node(std::move(edges)), gradients_(gradients)
{
}

void Recorded::save_arguments(at::ArrayRef<c10::IValue> arguments, at::ArrayRef<size_t> written)
{
    for (size_t index = 0; index < gradients_.operands.size(); ++index) {
        const Gradients::Operand& operand = gradients_.operands[index];
        if (operand.source != Source::Argument) {
            continue;
        }
        const bool is_written = std::ranges::count(written, operand.position) != 0;
        for_each_place(index, arguments[operand.position], [&](Place place, const c10::IValue& value) {
            if (is_written && is_defined_tensor(value)) {
                save(place, value.toTensor().clone(), /*in_place=*/false);
            } else {
                save(place, value, /*in_place=*/false);
            }
        });
    }
}

void Recorded::take_results(at::ArrayRef<c10::IValue> results, bool in_place)
{
    const std::vector<Gradients::Operand>& operands = gradients_.operands;
    for (size_t index = 0; index < operands.size(); ++index) {
        if (operands[index].is_gradient()) {
            for_each_place(index, results[operands[index].position], [&](Place place, const c10::IValue& value) {
                if (value.isList()) { // an empty one, whose gradient is empty too
                    save(place, value, in_place);
                } else if (value.isTensor() && (place.is_item || is_differentiable(value.toTensor()))) {
                    take_tensor(place, value.toTensor(), in_place);
                }
            });
        }
    }
    // Only now, since a result is saved with its history.
    for (size_t index = 0; index < operands.size(); ++index) {
        if (operands[index].source == Source::Result || operands[index].source == Source::Constant) {
            for_each_place(index, results[operands[index].position],
                           [&](Place place, const c10::IValue& value) { save(place, value, in_place); });
        }
    }
}

void Recorded::take_tensor(Place place, const at::Tensor& tensor, bool in_place)
{
    incoming_.push_back(place);
    const uint32_t number = add_input_metadata(tensor);
    if (!is_differentiable(tensor)) { // an item of a list, which keeps its place there
        return;
    }
    if (in_place) {
        torch::autograd::impl::rebase_history(tensor, {getptr(), number});
    } else {
        torch::autograd::impl::set_gradient_edge(tensor, {getptr(), number});
    }
}

void Recorded::save(Place place, const c10::IValue& value, bool in_place)
{
    if (value.isTensor()) {
        const at::Tensor& tensor = value.toTensor();
        const bool is_output = source_of(place) == Source::Result;
        saved_.push_back({place, {tensor, is_output, is_output && in_place && tensor.is_view()}, {}});
    } else {
        saved_.push_back({place, {}, value});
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
    std::vector<c10::IValue> operands(gradients_.operands.size());
    for (Saved& saved : saved_) {
        put(operands, saved.place, unpack(saved));
    }
    for (size_t index = 0; index < grads.size(); ++index) {
        const bool needs_zeros = !grads[index].defined() && source_of(incoming_[index]) == Source::Dense;
        put(operands, incoming_[index], needs_zeros ? input_metadata(index).zeros_like() : std::move(grads[index]));
    }
    variable_list results = gradients_.compute(std::move(operands), wanted());
    if (gradients_.only_refuses()) {
        return spread(results.front(), torch::dynamo::autograd::get_input_metadata(next_edges()));
    }
    return results;
}

c10::IValue Recorded::unpack(Saved& saved)
{
    at::Tensor tensor = saved.tensor.unpack(getptr());
    if (!tensor.defined()) {
        return saved.other;
    }
    if (source_of(saved.place) == Source::Constant && at::GradMode::is_enabled() && is_differentiable(tensor)) {
        tensor = tensor.tensor_data();
        torch::autograd::set_history(tensor, compat::make_node<UnknownDerivative>(gradients_, next_edges()));
    }
    return tensor;
}

Source Recorded::source_of(Place place) const
{
    return gradients_.operands[place.operand].source;
}

Wanted Recorded::wanted() const
{
    Wanted wanted{.edge_counts = edge_counts_};
    size_t edge = 0;
    for (const int64_t count : edge_counts_) {
        bool is_needed = false;
        for (const size_t end = edge + count; edge < end; ++edge) {
            is_needed = is_needed || task_should_compute_output(edge);
        }
        wanted.needs.push_back(is_needed);
    }
    return wanted;
}

} // namespace opspec
