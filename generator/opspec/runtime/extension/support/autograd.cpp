#include "extension/support/autograd.h"

#include <torch/csrc/autograd/functions/utils.h>

#include "extension/support/arguments.h"
#include "extension/support/compat.h"
#include "extension/support/recorded.h"

namespace opspec {
namespace {

// Set by the package's autograd.py while it runs an op for an inner level of nested `torch.func` transforms.
const std::string nested_key = "opspec.nested_autograd";

// Whether nothing, such as a mode or a transform, comes between autograd and the device.
bool goes_straight_to_device(c10::DispatchKeySet keys)
{
    const c10::DispatchKeySet below = (keys & c10::after_autograd_keyset).remove(c10::DispatchKey::ADInplaceOrView);
    return below.highestPriorityTypeId() == c10::DispatchKey::PrivateUse1;
}

// Whether autograd would let the tensor's history be replaced.
bool may_change_history(const at::Tensor& tensor)
{
    using namespace torch::autograd;
    if (tensor.is_inference()) {
        return false;
    }
    if (!tensor.is_view()) {
        return !(tensor.is_leaf() && tensor.requires_grad());
    }
    return impl::get_view_autograd_meta(tensor)->get_creation_meta() == CreationMeta::DEFAULT &&
           may_change_history(at::Tensor(tensor._base()));
}

} // namespace

std::vector<size_t> written_arguments(const c10::FunctionSchema& schema)
{
    std::vector<size_t> positions;
    for (size_t position = 0; position < schema.arguments().size(); ++position) {
        const c10::AliasInfo* alias = schema.arguments()[position].alias_info();
        if (alias != nullptr && alias->isWrite()) {
            positions.push_back(position);
        }
    }
    return positions;
}

AutogradKernel::AutogradKernel(const c10::OperatorHandle& op, GradientFunction* function, bool in_place)
    : gradients_(find_gradients(op, "__gradients", function)),
      writes_(find_gradients(op, "__writes", nullptr)),
      written_(written_arguments(op.schema())),
      in_place_(in_place),
      is_composite_(op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd))
{
}

void AutogradKernel::operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack)
{
    const at::ArrayRef<c10::IValue> arguments = torch::jit::last(*stack, op.schema().arguments().size());
    const bool grad_mode = at::GradMode::is_enabled();
    bool records = false;
    bool has_tangent = false;
    bool in_transform = false;
    for_each_tensor(arguments, [&](size_t, const at::Tensor& tensor) {
        records = records || (grad_mode && tensor.requires_grad());
        has_tangent = has_tangent || tensor._fw_grad(0).defined();
        in_transform = in_transform || tensor.key_set().has(c10::DispatchKey::FuncTorchGradWrapper);
    });

    bool needs_package = has_tangent || (is_composite_ && !goes_straight_to_device(keys));
    if (records && !needs_package) {
        needs_package = gradients_ == nullptr || in_transform || keys.has(c10::DispatchKey::Python) ||
                        compat::is_thread_flag_set(nested_key) || !can_record_writes(arguments);
    }
    if (needs_package) {
        op.callBoxedForDispatchKey(
            is_composite_ ? c10::DispatchKey::CompositeImplicitAutograd : c10::DispatchKey::Autograd, *stack);
    } else if (records) {
        run_and_record(op, keys, stack);
    } else {
        run_below(op, keys, stack);
    }
}

template <typename Visit>
void AutogradKernel::for_each_overwritten(at::ArrayRef<c10::IValue> arguments, Visit visit) const
{
    for (size_t index = 0; writes_ != nullptr && index < writes_->operands.size(); ++index) {
        const Gradients::Operand& operand = writes_->operands[index];
        for_each_tensor(arguments[operand.position], [&](size_t, const at::Tensor& tensor) {
            if (is_differentiable(tensor) && (operand.source == Source::Written || tensor.requires_grad())) {
                visit(index, tensor);
            }
        });
    }
}

bool AutogradKernel::can_record_writes(at::ArrayRef<c10::IValue> arguments) const
{
    bool can = true;
    for_each_overwritten(arguments, [&](size_t, const at::Tensor& tensor) { can = can && may_change_history(tensor); });
    if (in_place_) {
        // Autograd records a write to a view only by a node that has no other result.
        const bool has_several = arguments[0].isList() && arguments[0].toListRef().size() > 1;
        for_each_tensor(arguments[0], [&](size_t, const at::Tensor& tensor) {
            can = can && may_change_history(tensor) && !(has_several && tensor.is_view());
        });
    }
    return can;
}

void AutogradKernel::run_below(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) const
{
    if (written_.empty()) {
        const at::AutoDispatchBelowADInplaceOrView nothing_to_count;
        op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
    } else {
        const at::AutoDispatchBelowAutograd below_autograd;
        op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
    }
}

void AutogradKernel::run_and_record(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) const
{
    const at::ArrayRef<c10::IValue> on_stack = torch::jit::last(*stack, op.schema().arguments().size());
    const auto node = compat::make_node<Recorded>(*gradients_, on_stack);
    node->save_arguments(on_stack, written_);
    std::vector<c10::IValue> arguments; // kept if the op writes to any, since the call takes them off the stack
    if (!written_.empty()) {
        arguments = on_stack.vec();
    }
    run_below(op, keys, stack);
    if (in_place_) {
        node->take_results(arguments.front(), /*in_place=*/true);
    } else {
        node->take_results(torch::jit::last(*stack, op.schema().returns().size()), /*in_place=*/false);
    }

    for_each_overwritten(arguments, [&](size_t operand, const at::Tensor& tensor) {
        // For a view, autograd puts its base in the place of the first edge.
        torch::autograd::edge_list edges = {torch::autograd::impl::gradient_edge(tensor)};
        std::ranges::copy_if(node->next_edges(), std::back_inserter(edges), &torch::autograd::Edge::is_valid);
        const auto refusal = compat::make_node<Recorded>(*writes_, std::move(edges));
        refusal->take_tensor({operand, /*is_item=*/false}, tensor, /*in_place=*/true);
    });
}

void WriteCounter::operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack)
{
    const at::ArrayRef<c10::IValue> arguments = torch::jit::last(*stack, op.schema().arguments().size());
    for (const size_t position : written_) {
        for_each_tensor(arguments[position], [](size_t, const at::Tensor& tensor) {
            if (!tensor.is_inference()) {
                torch::autograd::impl::bump_version(tensor);
            }
        });
    }
    const at::AutoDispatchBelowADInplaceOrView counted;
    op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
}

} // namespace opspec
