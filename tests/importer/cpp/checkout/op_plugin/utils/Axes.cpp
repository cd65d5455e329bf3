#include "op_plugin/utils/Axes.h"

namespace op_infer {
c10::SmallVector<int64_t, 8> shape_without(const at::Tensor& tensor, at::IntArrayRef dims)
{
    c10::SmallVector<int64_t, 8> kept;
    for (int64_t axis = 0; axis < tensor.dim(); axis++) {
        bool is_named = false;
        for (int64_t dim : dims) {
            // A negative one counts from the end.
            if (at::maybe_wrap_dim(dim, tensor.dim()) == axis) {
                is_named = true;
                break;
            }
        }
        if (!is_named) {
            kept.push_back(tensor.size(axis));
        }
    }
    return kept;
}
} // namespace op_infer
