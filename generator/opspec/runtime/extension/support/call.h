// Moves one call's values between the dispatcher's stack and a C++ function. torch's own templates for this take
// longer to compile than most ops do, so the conversions are compiled once, in call.cpp.
#ifndef OPSPEC_CALL_H
#define OPSPEC_CALL_H

#include <ATen/ATen.h>
#include <c10/util/FunctionRef.h>

namespace opspec {

template <typename T>
struct As {};

class Call {
public:
    explicit Call(c10::IValue* arguments) : arguments_(arguments) {}

    at::Tensor& read(size_t index, As<at::Tensor>);
    std::optional<at::Tensor> read(size_t index, As<std::optional<at::Tensor>>);
    at::TensorList read(size_t index, As<at::TensorList>);
    at::ITensorListRef read(size_t index, As<at::ITensorListRef>);
    const c10::List<std::optional<at::Tensor>>& read(size_t index, As<c10::List<std::optional<at::Tensor>>>);
    at::Scalar read(size_t index, As<at::Scalar>);
    at::ArrayRef<at::Scalar> read(size_t index, As<at::ArrayRef<at::Scalar>>);
    int64_t read(size_t index, As<int64_t>);
    at::IntArrayRef read(size_t index, As<at::IntArrayRef>);
    c10::SymInt read(size_t index, As<c10::SymInt>);
    c10::SymIntArrayRef read(size_t index, As<c10::SymIntArrayRef>);
    double read(size_t index, As<double>);
    at::ArrayRef<double> read(size_t index, As<at::ArrayRef<double>>);
    bool read(size_t index, As<bool>);
    at::ArrayRef<bool> read(size_t index, As<at::ArrayRef<bool>>);
    c10::string_view read(size_t index, As<c10::string_view>);
    at::ScalarType read(size_t index, As<at::ScalarType>);
    at::Layout read(size_t index, As<at::Layout>);
    at::MemoryFormat read(size_t index, As<at::MemoryFormat>);
    at::Device read(size_t index, As<at::Device>);
    at::Generator read(size_t index, As<at::Generator>);

    template <size_t Size>
    std::array<bool, Size> read(size_t index, As<std::array<bool, Size>>)
    {
        std::array<bool, Size> flags{};
        read_flags(index, flags.data(), Size);
        return flags;
    }

    template <typename T>
    std::optional<T> read(size_t index, As<std::optional<T>>)
    {
        if (is_none(index)) {
            return std::nullopt;
        }
        return read(index, As<T>{});
    }

    template <typename T>
    c10::OptionalArrayRef<T> read(size_t index, As<c10::OptionalArrayRef<T>>)
    {
        return read(index, As<std::optional<at::ArrayRef<T>>>{});
    }

    void give(at::Tensor result);
    void give(const std::optional<at::Tensor>& result);
    void give(const std::vector<at::Tensor>& result);
    void give(const at::Scalar& result);
    void give(int64_t result);
    void give(const c10::SymInt& result);
    void give(double result);
    void give(bool result);

    // Kept apart from the stack, because a result may refer to an argument on it.
    c10::SmallVector<c10::IValue, 4> results;

private:
    bool is_none(size_t index) const;
    void read_flags(size_t index, bool* flags, size_t count);

    template <typename T>
    const T& hold(T value);

    c10::IValue* arguments_;
    std::vector<std::shared_ptr<void>> held_;  // what the ArrayRef arguments point to
};

template <typename Result>
constexpr size_t result_count = std::is_void_v<Result> ? 0 : 1;

template <typename... Results>
constexpr size_t result_count<std::tuple<Results...>> = sizeof...(Results);

using Erased = void (*)();
// It may raise, so it is called after the guard, whose errors come first in the contract too.
using ChooseBackend = c10::function_ref<Erased()>;

template <typename Signature>
struct Invoker;

template <typename Result, typename... Parameters>
struct Invoker<Result(Parameters...)> {
    static constexpr size_t arguments = sizeof...(Parameters);
    static constexpr size_t results = result_count<Result>;

    using Guard = void(Parameters...);

    static void invoke(Erased guard, ChooseBackend backend, Call& call)
    {
        apply(guard, backend, call, std::make_index_sequence<arguments>{}, std::make_index_sequence<results>{});
    }

    static Result run(Erased guard, ChooseBackend backend, Parameters... values)
    {
        if (guard != nullptr) {
            reinterpret_cast<Guard*>(guard)(values...);
        }
        return reinterpret_cast<Result (*)(Parameters...)>(backend())(values...);
    }

    template <size_t... In, size_t... Out>
    static void apply(Erased guard, ChooseBackend backend, Call& call, std::index_sequence<In...>,
                      std::index_sequence<Out...>)
    {
        if constexpr (results == 0) {
            run(guard, backend, call.read(In, As<std::remove_cvref_t<Parameters>>{})...);
        } else {
            // Forwarding moves a new tensor, and copies one that the function returns by reference.
            Result&& result = run(guard, backend, call.read(In, As<std::remove_cvref_t<Parameters>>{})...);
            if constexpr (requires { std::tuple_size<Result>::value; }) {
                (call.give(std::get<Out>(std::forward<Result>(result))), ...);
            } else {
                call.give(std::forward<Result>(result));
            }
        }
    }
};

} // namespace opspec

#endif
