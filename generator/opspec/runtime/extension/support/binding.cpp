// Calls an op from Python in less time than torch's general binding takes. It takes only the plainest arguments, of
// which torch would make the same values, and passes every other call to that binding, which also has the errors.
#include <ATen/PythonTorchFunctionTLS.h>
#include <torch/csrc/Dtype.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/autograd/python_variable.h>
#include <torch/csrc/utils/object_ptr.h>

#include "extension/support/arguments.h"
#include "extension/support/vendor_call.h"

namespace opspec {
namespace {

// Whether a call suits an overload. `Unsure` is for what torch may or may not convert.
enum class Fit { Yes, No, Unsure };

// The part of a schema's type that says how to convert a value.
struct Conversion {
    enum class Item { Tensor, Int, Float, Bool, Scalar, Str, Other };

    explicit Conversion(const c10::Argument& argument)
    {
        c10::TypePtr type = argument.real_type();
        optional = take_element<c10::OptionalType>(type);
        if (take_element<c10::ListType>(type)) {
            c10::TypePtr boxed = argument.type();
            take_element<c10::OptionalType>(boxed);
            list_of = boxed->containedType(0);
            optional_items = take_element<c10::OptionalType>(type);
        }
        item = item_of(type->kind());
        takes_dtype = item == Item::Int && list_of == nullptr && type->kind() != c10::TypeKind::SymIntType;
    }

    Item item;
    bool takes_dtype;
    bool optional;
    bool optional_items = false;
    c10::TypePtr list_of; // null unless it is a list

private:
    template <typename Wrapper>
    static bool take_element(c10::TypePtr& type)
    {
        if (type->kind() != Wrapper::Kind) {
            return false;
        }
        type = type->containedType(0);
        return true;
    }

    static Item item_of(c10::TypeKind kind)
    {
        switch (kind) {
            case c10::TypeKind::TensorType:
                return Item::Tensor;
            case c10::TypeKind::IntType:
            case c10::TypeKind::SymIntType:
            case c10::TypeKind::ScalarTypeType:
                return Item::Int;
            case c10::TypeKind::FloatType:
                return Item::Float;
            case c10::TypeKind::BoolType:
                return Item::Bool;
            case c10::TypeKind::NumberType:
                return Item::Scalar;
            case c10::TypeKind::StringType:
                return Item::Str;
            default:
                return Item::Other;
        }
    }
};

std::optional<int64_t> plain_int(PyObject* object)
{
    if (!PyLong_CheckExact(object)) {
        return std::nullopt;
    }
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
    return overflow == 0 ? std::optional(value) : std::nullopt;
}

// Only a Tensor or a Parameter: a subclass may have a `__torch_function__`.
Fit convert_tensor(PyObject* object, c10::IValue& value)
{
    if (!THPVariable_CheckExact(object)) {
        const bool is_number = PyLong_CheckExact(object) || PyFloat_CheckExact(object) || PyBool_Check(object);
        return is_number || PyList_CheckExact(object) || PyTuple_CheckExact(object) ? Fit::No : Fit::Unsure;
    }
    const at::Tensor& tensor = THPVariable_Unpack(object);
    if (tensor.key_set().has(c10::DispatchKey::Python)) {
        return Fit::Unsure;
    }
    value = tensor;
    return Fit::Yes;
}

Fit convert_item(const Conversion& conversion, PyObject* object, c10::IValue& value)
{
    using Item = Conversion::Item;
    const Item item = conversion.item;
    if (item == Item::Tensor) {
        return convert_tensor(object, value);
    }
    const std::optional<int64_t> integer = plain_int(object);
    if (integer.has_value() && (item == Item::Int || item == Item::Scalar)) {
        value = *integer;
    } else if (integer.has_value() && item == Item::Float) {
        value = static_cast<double>(*integer);
    } else if (PyFloat_CheckExact(object) && (item == Item::Float || item == Item::Scalar)) {
        value = PyFloat_AS_DOUBLE(object);
    } else if (PyBool_Check(object) && (item == Item::Bool || item == Item::Scalar)) {
        value = object == Py_True;
    } else if (conversion.takes_dtype && THPDtype_Check(object)) {
        value = reinterpret_cast<THPDtype*>(object)->scalar_type;
    } else if (item == Item::Str && PyUnicode_CheckExact(object) && PyUnicode_IS_COMPACT_ASCII(object)) {
        value = std::string(static_cast<const char*>(PyUnicode_DATA(object)), PyUnicode_GET_LENGTH(object));
    } else {
        return Fit::Unsure;
    }
    return Fit::Yes;
}

Fit convert(const Conversion& conversion, PyObject* object, c10::IValue& value)
{
    if (object == Py_None) {
        return conversion.optional ? Fit::Yes : Fit::Unsure;
    }
    if (conversion.list_of == nullptr) {
        return convert_item(conversion, object, value);
    }
    if (!PyList_CheckExact(object) && !PyTuple_Check(object)) {
        return Fit::Unsure;
    }
    const at::ArrayRef<PyObject*> objects(PySequence_Fast_ITEMS(object), PySequence_Fast_GET_SIZE(object));
    c10::impl::GenericList items(conversion.list_of);
    items.reserve(objects.size());
    for (PyObject* each : objects) {
        c10::IValue item;
        const bool is_absent = each == Py_None && conversion.optional_items;
        if (!is_absent && convert_item(conversion, each, item) != Fit::Yes) {
            return Fit::Unsure;
        }
        items.push_back(std::move(item));
    }
    value = std::move(items);
    return Fit::Yes;
}

// A Python call's arguments: the positional ones, and then the values of the keywords.
struct PythonArguments {
    PyObject* const* values;
    size_t positional;
    PyObject* keywords; // a tuple, or null

    size_t keyword_count() const
    {
        return keywords == nullptr ? 0 : PyTuple_GET_SIZE(keywords);
    }
};

class BoundOverload {
public:
    explicit BoundOverload(c10::OperatorHandle handle) : op(handle)
    {
        for (const c10::Argument& argument : op.schema().arguments()) {
            parameters_.push_back(
                {PyUnicode_InternFromString(argument.name().c_str()), Conversion(argument), &argument});
            most_positional_ += argument.kwarg_only() ? 0 : 1;
        }
    }

    Fit fill(const PythonArguments& given, c10::Stack& stack) const
    {
        if (given.positional > most_positional_) {
            return Fit::No;
        }
        c10::SmallVector<PyObject*, 64> objects(given.values, given.values + given.positional);
        objects.resize(parameters_.size());
        for (size_t index = 0; index < given.keyword_count(); ++index) {
            const std::optional<size_t> position = position_of(PyTuple_GET_ITEM(given.keywords, index));
            if (!position.has_value() || *position < given.positional) {
                return Fit::No;
            }
            objects[*position] = given.values[given.positional + index];
        }
        for (size_t position = given.positional; position < objects.size(); ++position) {
            if (objects[position] == nullptr && !parameters_[position].argument->default_value().has_value()) {
                return Fit::No;
            }
        }

        stack.clear();
        stack.reserve(std::max(objects.size(), op.schema().returns().size()));
        for (size_t position = 0; position < objects.size(); ++position) {
            const Parameter& parameter = parameters_[position];
            if (objects[position] == nullptr) {
                stack.push_back(*parameter.argument->default_value());
            } else if (const Fit fit = convert(parameter.conversion, objects[position], stack.emplace_back());
                       fit != Fit::Yes) {
                return fit;
            }
        }
        return Fit::Yes;
    }

    const c10::OperatorHandle op;

private:
    struct Parameter {
        PyObject* name;
        Conversion conversion;
        const c10::Argument* argument;
    };

    std::optional<size_t> position_of(PyObject* keyword) const
    {
        // Two interned strings, as keywords nearly always are, are equal only if they are one object.
        const bool is_interned = PyUnicode_CHECK_INTERNED(keyword);
        for (size_t position = 0; position < parameters_.size(); ++position) {
            PyObject* name = parameters_[position].name;
            if (name == keyword || (!is_interned && PyUnicode_Compare(name, keyword) == 0)) {
                return position;
            }
        }
        return std::nullopt;
    }

    std::vector<Parameter> parameters_;
    size_t most_positional_ = 0;
};

// A spec's results are tensors, lists of them and numbers. Null if Python has raised.
PyObject* to_python(c10::IValue value)
{
    if (value.isTensor()) {
        return THPVariable_Wrap(std::move(value).toTensor());
    }
    if (value.isList()) {
        const at::ArrayRef<c10::IValue> items = value.toListRef();
        THPObjectPtr list(PyList_New(items.size()));
        for (size_t index = 0; list && index < items.size(); ++index) {
            PyObject* item = to_python(items[index]);
            if (item == nullptr) {
                return nullptr;
            }
            PyList_SET_ITEM(list.get(), index, item);
        }
        return list.release();
    }
    if (value.isNone()) {
        Py_RETURN_NONE;
    }
    const at::Scalar number = value.toScalar();
    if (number.isBoolean()) {
        return PyBool_FromLong(number.toBool());
    }
    if (number.isComplex()) {
        return PyComplex_FromDoubles(number.toComplexDouble().real(), number.toComplexDouble().imag());
    }
    return number.isFloatingPoint() ? PyFloat_FromDouble(number.toDouble()) : PyLong_FromLongLong(number.toLong());
}

PyObject* results_to_python(c10::Stack& stack)
{
    if (stack.size() <= 1) {
        return to_python(stack.empty() ? c10::IValue() : std::move(stack.front()));
    }
    THPObjectPtr tuple(PyTuple_New(stack.size()));
    for (size_t index = 0; tuple && index < stack.size(); ++index) {
        PyObject* item = to_python(std::move(stack[index]));
        if (item == nullptr) {
            return nullptr;
        }
        PyTuple_SET_ITEM(tuple.get(), index, item);
    }
    return tuple.release();
}

// Other threads may run meanwhile: the op may wait for one that needs the interpreter.
class WithoutGil {
public:
    ~WithoutGil()
    {
        PyEval_RestoreThread(state_);
    }

private:
    PyThreadState* const state_ = PyEval_SaveThread();
};

// The overload that the arguments are for, with their values on the stack, or null to leave the call to torch.
const BoundOverload* choose(const std::vector<BoundOverload>& overloads, const PythonArguments& given,
                            c10::Stack& stack)
{
    if (at::impl::torch_function_mode_enabled() || c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::Python)) {
        return nullptr;
    }
    for (const BoundOverload& overload : overloads) {
        if (const Fit fit = overload.fill(given, stack); fit != Fit::No) {
            return fit == Fit::Yes ? &overload : nullptr;
        }
    }
    return nullptr;
}

// The Python object. It has the hash and the attributes of the general binding, since an op in `torch.ops` takes its
// own from them.
struct Binding {
    PyObject head;
    vectorcallfunc call;
    PyObject* general;
    const std::vector<BoundOverload>* overloads; // in the order in which torch tries them
};

Binding& as_binding(PyObject* object)
{
    return *reinterpret_cast<Binding*>(object);
}

PyObject* run(const c10::OperatorHandle& op, c10::Stack& stack)
{
    HANDLE_TH_ERRORS
    // Dropping the last reference that C++ has to a tensor takes the GIL, so these are dropped once it is back.
    c10::SmallVector<at::Tensor, 16> held;
    for_each_tensor(stack, [&](size_t, const at::Tensor& tensor) { held.push_back(tensor); });
    {
        const WithoutGil released;
        op.callBoxed(stack);
    }
    return results_to_python(stack);
    END_HANDLE_TH_ERRORS
}

PyObject* call_binding(PyObject* self, PyObject* const* values, size_t count, PyObject* keywords)
{
    const Binding& binding = as_binding(self);
    c10::Stack stack;
    const BoundOverload* overload = nullptr;
    try {
        overload =
            choose(*binding.overloads, {values, static_cast<size_t>(PyVectorcall_NARGS(count)), keywords}, stack);
    } catch (const std::exception&) {
        torch::translate_exception_to_python(std::current_exception());
        return nullptr;
    }
    // Outside HANDLE_TH_ERRORS, which could not issue the warnings of a call that has set Python's error.
    return overload == nullptr ? PyObject_Vectorcall(binding.general, values, count, keywords)
                               : run(overload->op, stack);
}

PyTypeObject* binding_type()
{
    static PyTypeObject type = [] {
        PyTypeObject made = {PyVarObject_HEAD_INIT(nullptr, 0)};
        made.tp_name = "opspec.Binding";
        made.tp_basicsize = sizeof(Binding);
        made.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL;
        made.tp_vectorcall_offset = offsetof(Binding, call);
        made.tp_call = PyVectorcall_Call;
        made.tp_hash = [](PyObject* self) { return PyObject_Hash(as_binding(self).general); };
        made.tp_getattro = [](PyObject* self, PyObject* name) {
            return PyObject_GetAttr(as_binding(self).general, name);
        };
        return made;
    }();
    TORCH_CHECK(PyType_Ready(&type) == 0, "Python refuses the type of the ops' bindings");
    return &type;
}

} // namespace
} // namespace opspec

// A function to call in place of `general`, for the life of the process. `names` is a null-terminated list of the full
// names of the overloads that it chooses among.
extern "C" __attribute__((visibility("default"))) PyObject* opspec_bind(const char* const* names, PyObject* general)
{
    HANDLE_TH_ERRORS
    auto* overloads = new std::vector<opspec::BoundOverload>();
    for (; *names != nullptr; ++names) {
        overloads->emplace_back(opspec::find_op(*names).value());
    }
    opspec::Binding* binding = PyObject_New(opspec::Binding, opspec::binding_type());
    if (binding != nullptr) {
        Py_IncRef(general);
        binding->call = opspec::call_binding;
        binding->general = general;
        binding->overloads = overloads;
    }
    return reinterpret_cast<PyObject*>(binding);
    END_HANDLE_TH_ERRORS
}
