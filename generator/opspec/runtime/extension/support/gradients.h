// An op's gradients, which the package defines as the op `<name>__gradients`.
#ifndef OPSPEC_GRADIENTS_H
#define OPSPEC_GRADIENTS_H

#include <ATen/core/dispatch/Dispatcher.h>

#include "extension/support/backward_pass.h"

namespace opspec {

// What the gradients' op takes is read from its arguments' names. A list of bools comes last: for each of the forward's
// arguments, whether it needs a gradient.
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

    // A gradient for each of the forward's arguments. `values` has one for each operand.
    std::vector<at::Tensor> compute(std::vector<c10::IValue> values, at::ArrayRef<bool> needs) const;

    c10::OperatorHandle op;
    std::string forward; // the differentiated op's name, without the namespace
    GradientFunction* function;
    std::vector<Operand> operands;
};

// Null if the package defines no such op. It is never freed: graphs refer to it for the life of the process.
const Gradients* find_gradients(const c10::OperatorHandle& forward, GradientFunction* function);

} // namespace opspec

#endif
