// The Autograd kernel for NPU tensors. It keeps Python out of the forward pass; the gradients themselves are the
// package's, which it reaches through the op `<name>__gradients`.
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>

#include "extension/support/arguments.h"
#include "extension/support/autograd.h"
#include "extension/support/vendor_call.h"

namespace opspec {

// What the gradients' op takes, read from its arguments' names. A list of bools comes last: for each of the forward's
// arguments, whether it needs a gradient.
struct Gradients {
    enum class Source { Argument, Result, Grad };
    struct Operand {
        Source source;
        size_t position;
        bool may_be_absent;
    };

    explicit Gradients(c10::OperatorHandle handle) : op(handle)
    {
        const std::vector<c10::Argument>& arguments = op.schema().arguments();
        for (size_t index = 0; index + 1 < arguments.size(); ++index) {
            const std::string& name = arguments[index].name();
            const Source source = name[0] == 'a' ? Source::Argument : name[0] == 'r' ? Source::Result : Source::Grad;
            const bool optional = arguments[index].type()->kind() == c10::TypeKind::OptionalType;
            operands.push_back({source, std::stoul(name.substr(name.find('_') + 1)), optional});
        }
    }

    c10::OperatorHandle op;
    std::vector<Operand> operands;
};

namespace {

using torch::autograd::SavedVariable;
using torch::autograd::variable_list;

class Recorded final : public torch::autograd::Node {
public:
    Recorded(const Gradients& gradients, torch::autograd::edge_list&& edges)
        : Node(std::move(edges)), gradients_(gradients), tensors_(gradients.operands.size()), others_(tensors_.size())
    {
    }

    void save(Gradients::Source source, at::ArrayRef<c10::IValue> values)
    {
        for (size_t index = 0; index < others_.size(); ++index) {
            if (gradients_.operands[index].source == source) {
                const c10::IValue& value = values[gradients_.operands[index].position];
                if (value.isTensor()) {
                    tensors_[index] = SavedVariable(value.toTensor(), source == Gradients::Source::Result);
                } else {
                    others_[index] = value;
                }
            }
        }
    }

    std::string name() const override
    {
        return gradients_.op.operator_name().name;
    }

    void release_variables() override
    {
        const std::lock_guard<std::mutex> lock(mutex_);
        for (SavedVariable& tensor : tensors_) {
            tensor.reset_data();
        }
    }

private:
    variable_list apply(variable_list&& grads) override
    {
        const std::lock_guard<std::mutex> lock(mutex_);
        c10::Stack stack;
        size_t next_grad = 0;
        for (size_t index = 0; index < others_.size(); ++index) {
            const Gradients::Operand& operand = gradients_.operands[index];
            const bool is_grad = operand.source == Gradients::Source::Grad;
            at::Tensor tensor = is_grad ? grads[next_grad] : tensors_[index].unpack(getptr());
            if (is_grad && !tensor.defined() && !operand.may_be_absent) {
                tensor = input_metadata(next_grad).zeros_like();
            }
            next_grad += is_grad;
            stack.push_back(tensor.defined() ? c10::IValue(std::move(tensor)) : others_[index]);
        }
        c10::List<bool> needs;
        for (size_t position = 0; position < num_outputs(); ++position) {
            needs.push_back(task_should_compute_output(position));
        }
        stack.emplace_back(std::move(needs));
        gradients_.op.callBoxed(stack);
        variable_list results;
        for (const c10::IValue& result : stack.front().toListRef()) {
            results.push_back(result.isTensor() ? result.toTensor() : at::Tensor());
        }
        return results;
    }

    const Gradients& gradients_;
    std::vector<SavedVariable> tensors_;
    std::vector<c10::IValue> others_;
};

void run_below_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack)
{
    const at::AutoDispatchBelowAutograd below_autograd;
    op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
}

} // namespace

AutogradKernel::AutogradKernel(const c10::OperatorName& name)
{
    const std::string overload = name.overload_name.empty() ? "" : "." + name.overload_name;
    if (const std::optional<c10::OperatorHandle> op = find_op(name.name + "__gradients" + overload)) {
        gradients_ = new Gradients(*op); // never freed: graphs refer to it for the life of the process
    }
}

void AutogradKernel::operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack)
{
    const at::ArrayRef<c10::IValue> arguments = torch::jit::last(*stack, op.schema().arguments().size());
    const bool grad_mode = at::GradMode::is_enabled();
    bool records = false;
    bool has_tangent = false;
    for_each_tensor(arguments, [&](size_t, const at::Tensor& tensor) {
        records = records || (grad_mode && tensor.requires_grad());
        has_tangent = has_tangent || tensor._fw_grad(0).defined();
    });
    if (!records && !has_tangent) {
        run_below_autograd(op, keys, stack);
        return;
    }
    if (gradients_ == nullptr || has_tangent || keys.has(c10::DispatchKey::Python)) {
        op.callBoxedForDispatchKey(c10::DispatchKey::Autograd, *stack);
        return;
    }

    torch::autograd::edge_list edges(arguments.size());
    for_each_tensor(arguments, [&](size_t position, const at::Tensor& tensor) {
        edges[position] = torch::autograd::impl::gradient_edge(tensor);
    });
    const auto node = c10::make_intrusive<Recorded>(*gradients_, std::move(edges));
    node->save(Gradients::Source::Argument, arguments);
    run_below_autograd(op, keys, stack);
    const at::ArrayRef<c10::IValue> results = torch::jit::last(*stack, op.schema().returns().size());
    for (const Gradients::Operand& operand : gradients_->operands) {
        if (operand.source == Gradients::Source::Grad) {
            const c10::IValue& result = results[operand.position];
            const bool differentiable =
                result.isTensor() && torch::autograd::isDifferentiableType(result.toTensor().scalar_type());
            torch::autograd::set_history(differentiable ? result.toTensor() : at::Tensor(), node);
        }
    }
    node->save(Gradients::Source::Result, results);
}

} // namespace opspec
