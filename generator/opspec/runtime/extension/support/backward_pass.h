// What the functions that compute an op's gradients are written with.
#ifndef OPSPEC_BACKWARD_PASS_H
#define OPSPEC_BACKWARD_PASS_H

#include "extension/support/vendor_call.h"

namespace opspec {

struct Gradients;

// Where a value that the gradients read comes from.
enum class Source {
    Argument,
    Result,
    Constant, // a result that is not differentiable
    Grad,
    Dense, // a gradient for which zeros stand when it is absent
    Written, // the gradient of what the op has written to an argument
    State, // the same, for an argument that stays out of the graph unless it requires grad already
};

// For each of an op's arguments, how many edges it has in autograd's graph: one, or one for each item of a list.
using EdgeCounts = c10::SmallVector<int64_t, 32>;

// The gradients that one backward pass is to give.
struct Wanted {
    EdgeCounts edge_counts;
    c10::SmallVector<bool, 32> needs; // for each argument
};

// One backward pass through a call. Arguments and results go by their positions in the op's schema.
class BackwardPass {
public:
    BackwardPass(const Gradients& gradients, std::vector<c10::IValue>& operands, const Wanted& wanted);

    // Whether only these arguments need a gradient, and only these results have one.
    bool is_within(std::initializer_list<size_t> arguments, std::initializer_list<size_t> results) const;

    template <typename T>
    auto argument(size_t position)
    {
        return read<T>(index_of(Source::Argument, position));
    }

    template <typename T>
    auto result(size_t position)
    {
        return read<T>(index_of(Source::Result, position));
    }

    at::Tensor grad(size_t position) const;
    at::TensorList grad_list(size_t position);

    bool needs(size_t position) const
    {
        return wanted_.needs[position];
    }

    void give(size_t position, const at::Tensor& gradient);
    void give_list(size_t position, at::TensorList gradients);

    std::vector<at::Tensor> given; // for each edge
    bool lengths_fit = true;

private:
    template <typename T>
    auto read(size_t index)
    {
        if constexpr (std::is_same_v<T, at::Tensor>) {
            return tensor(index);
        } else {
            return call_.read(index, As<T>{});
        }
    }

    size_t index_of(Source source, size_t position) const;
    size_t first_edge(size_t position) const;
    at::Tensor tensor(size_t index) const;

    const Gradients& gradients_;
    const std::vector<c10::IValue>& operands_;
    const Wanted& wanted_;
    Call call_;
};

// It returns false to leave the pass to the package's Python, which has the errors for what a spec does not declare.
using GradientFunction = bool(BackwardPass& pass);

// One of the package's ops, called through the dispatcher so that it too can be differentiated.
class PackageOp {
public:
    explicit PackageOp(const char* name);

protected:
    void call(std::vector<c10::IValue>& stack) const;

private:
    const c10::OperatorHandle* op_;
};

template <typename Signature>
class Callee;

template <typename Result, typename... Parameters>
class Callee<Result(Parameters...)> : PackageOp {
public:
    using PackageOp::PackageOp;

    Result operator()(Parameters... values) const
    {
        std::vector<c10::IValue> stack;
        stack.reserve(sizeof...(Parameters));
        (stack.push_back(boxed(values)), ...);
        call(stack);
        return unbox<Result>(stack);
    }

private:
    static c10::IValue boxed(const std::optional<at::Tensor>& tensor)
    {
        return tensor.has_value() && tensor->defined() ? c10::IValue(*tensor) : c10::IValue();
    }

    template <typename T>
    static c10::IValue boxed(const T& value)
    {
        return c10::IValue(value);
    }
};

} // namespace opspec

#endif
