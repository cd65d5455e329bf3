#include "extension/support/call.h"

namespace opspec {
namespace {

template <typename T>
c10::SmallVector<T, 8> elements(const c10::IValue& list, T (c10::IValue::*convert)() const)
{
    c10::SmallVector<T, 8> values;
    for (const c10::IValue& element : list.toListRef()) {
        values.push_back((element.*convert)());
    }
    return values;
}

} // namespace

template <typename T>
const T& Call::hold(T value)
{
    return *static_cast<T*>(held_.emplace_back(std::make_shared<T>(std::move(value))).get());
}

bool Call::is_none(size_t index) const
{
    return arguments_[index].isNone();
}

void Call::read_flags(size_t index, bool* flags, size_t count)
{
    const at::ArrayRef<c10::IValue> values = arguments_[index].toListRef();
    TORCH_CHECK(values.size() == count, "expected a list of ", count, " bools, but got ", values.size());
    std::ranges::transform(values, flags, &c10::IValue::toBool);
}

at::Tensor& Call::read(size_t index, As<at::Tensor>)
{
    return arguments_[index].toTensor();
}

// Taken from the stack, which is dropped after the call, to save counting a reference.
std::optional<at::Tensor> Call::read(size_t index, As<std::optional<at::Tensor>>)
{
    if (is_none(index)) {
        return std::nullopt;
    }
    return std::move(arguments_[index]).toTensor();
}

// An item that is None becomes an undefined tensor.
at::TensorList Call::read(size_t index, As<at::TensorList>)
{
    c10::SmallVector<at::Tensor, 8> tensors;
    for (const c10::IValue& item : arguments_[index].toListRef()) {
        tensors.push_back(item.isNone() ? at::Tensor() : item.toTensor());
    }
    return hold(std::move(tensors));
}

at::ITensorListRef Call::read(size_t index, As<at::ITensorListRef>)
{
    return read(index, As<at::TensorList>{});
}

const c10::List<std::optional<at::Tensor>>& Call::read(size_t index, As<c10::List<std::optional<at::Tensor>>>)
{
    return hold(arguments_[index].toOptionalTensorList());
}

at::Scalar Call::read(size_t index, As<at::Scalar>)
{
    return arguments_[index].toScalar();
}

at::ArrayRef<at::Scalar> Call::read(size_t index, As<at::ArrayRef<at::Scalar>>)
{
    return hold(elements<at::Scalar>(arguments_[index], &c10::IValue::toScalar));
}

int64_t Call::read(size_t index, As<int64_t>)
{
    return arguments_[index].toInt();
}

at::IntArrayRef Call::read(size_t index, As<at::IntArrayRef>)
{
    return hold(elements<int64_t>(arguments_[index], &c10::IValue::toInt));
}

c10::SymInt Call::read(size_t index, As<c10::SymInt>)
{
    return c10::SymInt(read(index, As<int64_t>{}));
}

c10::SymIntArrayRef Call::read(size_t index, As<c10::SymIntArrayRef>)
{
    return c10::fromIntArrayRefSlow(read(index, As<at::IntArrayRef>{}));
}

double Call::read(size_t index, As<double>)
{
    return arguments_[index].toDouble();
}

at::ArrayRef<double> Call::read(size_t index, As<at::ArrayRef<double>>)
{
    return hold(elements<double>(arguments_[index], &c10::IValue::toDouble));
}

bool Call::read(size_t index, As<bool>)
{
    return arguments_[index].toBool();
}

at::ArrayRef<bool> Call::read(size_t index, As<at::ArrayRef<bool>>)
{
    return hold(elements<bool>(arguments_[index], &c10::IValue::toBool));
}

c10::string_view Call::read(size_t index, As<c10::string_view>)
{
    return arguments_[index].toStringView();
}

at::ScalarType Call::read(size_t index, As<at::ScalarType>)
{
    return arguments_[index].toScalarType();
}

at::Layout Call::read(size_t index, As<at::Layout>)
{
    return arguments_[index].toLayout();
}

at::MemoryFormat Call::read(size_t index, As<at::MemoryFormat>)
{
    return arguments_[index].toMemoryFormat();
}

at::Device Call::read(size_t index, As<at::Device>)
{
    return arguments_[index].toDevice();
}

at::Generator Call::read(size_t index, As<at::Generator>)
{
    return arguments_[index].toGenerator();
}

void Call::give(at::Tensor result)
{
    results.emplace_back(std::move(result));
}

void Call::give(const std::optional<at::Tensor>& result)
{
    results.push_back(result.has_value() && result->defined() ? c10::IValue(*result) : c10::IValue());
}

void Call::give(const std::vector<at::Tensor>& result)
{
    results.emplace_back(result);
}

void Call::give(const at::Scalar& result)
{
    results.emplace_back(result);
}

void Call::give(int64_t result)
{
    results.emplace_back(result);
}

void Call::give(const c10::SymInt& result)
{
    results.emplace_back(result);
}

void Call::give(double result)
{
    results.emplace_back(result);
}

void Call::give(bool result)
{
    results.emplace_back(result);
}

} // namespace opspec
