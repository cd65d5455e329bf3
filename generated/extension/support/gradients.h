// An op's gradients, which the package's recording.py defines as the ops `<name>__gradients` and `<name>__writes`.
#ifndef OPSPEC_GRADIENTS_H
#define OPSPEC_GRADIENTS_H

#include <ATen/core/dispatch/Dispatcher.h>

#include "extension/support/backward_pass.h"

namespace opspec {

// What the gradients' op takes is read from its arguments' names. The two lists of a `Wanted` come last.
struct Gradients {
    struct Operand {
        Source source;
        size_t position;

        bool is_gradient() const
        {
            return source == Source::Grad || source == Source::Dense;
        }
    };

    Gradients(c10::OperatorHandle handle, std::string forward_name, GradientFunction* in_cpp);

    // The spec declares no gradient, so any but zeros is an error.
    bool only_refuses() const
    {
        return function == nullptr;
    }

    // A gradient for each edge or, if it only refuses, a single zero. `values` has one for each operand.
    std::vector<at::Tensor> compute(std::vector<c10::IValue> values, const Wanted& wanted) const;

    c10::OperatorHandle op;
    std::string forward; // the differentiated op's name, without the namespace
    GradientFunction* function;
    std::vector<Operand> operands;
};

// Null if the package defines no such op. It is never freed: graphs refer to it for the life of the process.
const Gradients* find_gradients(const c10::OperatorHandle& forward, const char* suffix, GradientFunction* function);

} // namespace opspec

#endif
