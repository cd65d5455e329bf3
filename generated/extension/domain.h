// What the guards in extension/ops/ use to hold a call to its op's domain. The messages are those of the contracts'
// expectations.py, and are built only for a call that fails.
#ifndef OPSPEC_DOMAIN_H
#define OPSPEC_DOMAIN_H

#include <ATen/ExpandUtils.h>

#include "op_plugin/utils/OpSpecRules.h"

namespace opspec {

inline void expect_rank(const char* name, at::TensorList tensors, int64_t rank)
{
    for (const at::Tensor& tensor : tensors) {
        TORCH_CHECK(tensor.dim() == rank, name, " must have ", rank, " dimensions, but has the shape ", tensor.sizes(),
                    OPS_ERROR(ErrCode::PARAM));
    }
}

inline void expect_least_rank(const char* name, at::TensorList tensors, int64_t rank)
{
    for (const at::Tensor& tensor : tensors) {
        TORCH_CHECK(tensor.dim() >= rank, name, " must have at least ", rank, " dimensions, but has the shape ",
                    tensor.sizes(), OPS_ERROR(ErrCode::PARAM));
    }
}

// It refers to temporaries, so it lives only as the argument of `expect`.
struct TensorDomain {
    std::optional<at::IntArrayRef> shape;
    at::ArrayRef<at::ScalarType> dtypes;
    std::optional<at::IntArrayRef> broadcasts_to;
};

inline std::string alternatives(at::ArrayRef<at::ScalarType> dtypes)
{
    std::string joined = text(dtypes.front());
    for (at::ScalarType dtype : dtypes.slice(1)) {
        joined += " or " + text(dtype);
    }
    return joined;
}

// A Python number has no dtype of its own, so it suits any of its kind or a higher one.
inline bool has_dtype(const at::Tensor& tensor, at::ArrayRef<at::ScalarType> dtypes)
{
    const bool is_number = tensor.unsafeGetTensorImpl()->is_wrapped_number();
    for (at::ScalarType dtype : dtypes) {
        if (is_number ? c10::canCast(tensor.scalar_type(), dtype) : tensor.scalar_type() == dtype) {
            return true;
        }
    }
    return false;
}

inline void expect(const char* name, at::TensorList tensors, const TensorDomain& domain)
{
    for (const at::Tensor& tensor : tensors) {
        const at::IntArrayRef shape = tensor.sizes();
        const at::ScalarType dtype = tensor.scalar_type();
        TORCH_CHECK(!domain.shape || shape.equals(*domain.shape), name, " must have the shape ", *domain.shape,
                    ", but has ", shape, OPS_ERROR(ErrCode::PARAM));
        TORCH_CHECK(domain.dtypes.empty() || has_dtype(tensor, domain.dtypes), name, " must be ",
                    alternatives(domain.dtypes), ", but is ", text(dtype), OPS_ERROR(ErrCode::TYPE));
        TORCH_CHECK(!domain.broadcasts_to || at::is_expandable_to(shape, *domain.broadcasts_to), name,
                    " must broadcast to ", *domain.broadcasts_to, ", but has the shape ", shape,
                    OPS_ERROR(ErrCode::PARAM));
    }
}

using Bound = std::optional<at::Scalar>;

inline bool less(const at::Scalar& a, const at::Scalar& b)
{
    return a.isIntegral(true) && b.isIntegral(true) ? a.toLong() < b.toLong() : a.toDouble() < b.toDouble();
}

// `value` is a number, a tensor, or a list or an optional of them.
template <typename Value>
void expect_range(const char* name, const Value& value, const Bound& low, const Bound& high)
{
    if constexpr (std::is_same_v<Value, at::Tensor>) {
        // Reading a device tensor's values would wait for all the work that is queued.
        if (value.defined() && is_cpu_scalar(value)) {
            expect_range(name, value.item(), low, high);
        } else if (value.defined() && value.is_cpu() && value.numel() != 0) {
            expect_range(name, value.min().item(), low, high);
            expect_range(name, value.max().item(), low, high);
        }
    } else if constexpr (requires { value.has_value(); }) {
        if (value.has_value()) {
            expect_range(name, *value, low, high);
        }
    } else if constexpr (requires { value.begin(); }) {
        for (const auto& item : value) {
            expect_range(name, item, low, high);
        }
    } else {
        const at::Scalar number(value);
        TORCH_CHECK(!number.isComplex(), name, " must be a real number", OPS_ERROR(ErrCode::VALUE));
        TORCH_CHECK(!low || !less(number, *low), name, " must be at least ", number_text(*low), ", but got ",
                    number_text(number), OPS_ERROR(ErrCode::VALUE));
        TORCH_CHECK(!high || !less(*high, number), name, " must be at most ", number_text(*high), ", but got ",
                    number_text(number), OPS_ERROR(ErrCode::VALUE));
    }
}

inline void expect_sizes(const char* output, at::IntArrayRef shape)
{
    TORCH_CHECK(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }), output, " would have the shape ",
                shape, OPS_ERROR(ErrCode::PARAM));
}

} // namespace opspec

#endif
