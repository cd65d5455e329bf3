import pytest

from opspec.importer.expressions import Translator
from opspec.importer.failure import Untranslatable
from opspec.importer.signatures import parse_schema
from opspec.importer.terms import Aggregate, Setting, Term
from opspec.importer.vocabulary import Returns, vocabulary
from opspec.lang import ir
from opspec.lang.unparse.expressions import rule_text

SCHEMA = parse_schema(
    "f(Tensor x, Tensor? w, Tensor[] xs, int n, int? m, float p, bool flag, str mode, str? name, int[] dims, "
    "int[]? axes, ScalarType? to, Scalar s) -> Tensor"
)


def translator():
    return Translator({argument.name: Term(argument.var) for argument in SCHEMA.arguments})


@pytest.mark.parametrize(
    ("code", "rule", "type"),
    [
        ("{x.size(0), n * (n + 1), 8L}", "[x.shape[0], n * (n + 1), 8]", "list[int]"),
        ("c10::SmallVector<int64_t, SIZE>{}", "[]", "list[int]"),
        ("flag ? x.sizes() : at::ArrayRef<int64_t>()", "x.shape if flag else []", "list[int]"),
        ("x.size(-1) / 2", "x.shape[-1] // 2", "int"),
        ("(x.size(-1) - n) / 2", "trunc_div(x.shape[-1] - n, 2)", "int"),
        ("n % 2", "trunc_mod(n, 2)", "int"),
        ("p / 2", "p / 2.0", "float"),
        ("n ? 1 : 0x10", "1 if n != 0 else 16", "int"),
        ("n - (n - 1) /* a comment */", "n - (n - 1)", "int"),
        ("n < 1 == flag", "(n < 1) == flag", "bool"),
        ("!(flag && n > 0) || p <= 1e-3", "not (flag and n > 0) or p <= 0.001", "bool"),
        ("to.has_value() ? to.value() : at::ScalarType::Half", "value_or(to, float16)", "dtype"),
        ("w.has_value() && w->defined() ? w->scalar_type() : kLong", "w.dtype if w is not None else int64", "dtype"),
        ("axes.value_or(at::IntArrayRef{1})", "value_or(axes, [1])", "list[int]"),
        ("name.has_value() ? const_cast<char *>(name.value().data()) : nullptr", "name", "str | None"),
        ("isIntegralType(x.scalar_type(), true) ? at::kFloat : x.scalar_type()", "floating_dtype(x.dtype)", "dtype"),
        ("at::isIntegralType(x.scalar_type(), false)", "is_integer(x.dtype)", "bool"),
        ("at::native::result_type({x, xs[0]})", "result_type([x, xs[0]])", "dtype"),
        ("op_infer::reduce_ops_npu_output_size(x, n, flag)", "reduce_shape(x.shape, [n], flag)", "list[int]"),
        ("std::get<1>(rms_norm_npu_output_size(x, xs[1]))", "statistics_shape(x.shape, xs[1].ndim)", "list[int]"),
        ('mode == "a, b"', 'mode == "a, b"', "bool"),
    ],
)
def test_translation(code, rule, type):
    term = translator().translate(code)
    assert (rule_text(term.expr), str(term.type)) == (rule, type)


@pytest.mark.parametrize(
    ("code", "c_type"),
    [
        ("0", "c_int32"),
        ("0L", None),
        ("(int64_t)-1", None),
        ("flag ? 1 : 0", "c_int32"),
        ("flag ? 1 : n", None),
        ("std::max(1, 2)", "c_int32"),
        ("static_cast<float>(p)", "c_float"),
        ("0.5f * 2", "c_float"),
        ("0.5f * p", None),
        ("at::Scalar(n)", "Scalar"),
    ],
)
def test_a_value_keeps_the_type_that_cpp_would_pass(code, c_type):
    assert translator().translate(code).passed_as == c_type


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("x.size(0", "is not a C++ expression"),
        ("1; int y = 2", "is not a C++ expression"),
        ("mystery(x)", "`mystery` is not known"),
        ("x.stride(0)", "`stride` of Tensor is not known"),
        ("y", "`y` is not an argument"),
        ("broadcast_ops_npu_output_size(x, p)", "not known for (Tensor, float)"),
        ("flag ? x : n", "one branch is Tensor and the other int"),
        ("n << 2", "`<<` of int and int"),
        ("010", "the number `010`"),
        ("c10::SmallVector<int64_t, 8>(2, 1)", "constructor"),
        ("[&] { return 1; }()", "is not known"),
        ("(" * 60 + "1" + ")" * 60, "nested more than"),
    ],
)
def test_what_has_no_translation_is_refused_with_the_reason(code, reason):
    with pytest.raises(Untranslatable) as refusal:
        translator().translate(code)
    assert reason in str(refusal.value)


def test_a_helper_in_a_branch_checks_only_on_that_branch():
    one = translator()
    one.translate("flag ? npu_gelu_approximate_mode(mode) : 0L")
    assert [rule_text(check.test) for check in one.effects.checks] == ['not flag or mode in ["none", "tanh"]']
    assert not one.effects.values


def test_a_helper_may_use_an_optional_only_where_a_guard_shows_it():
    helper = "npu_moe_distribute_dispatch_setup_out_dtype(m)"
    guarded = translator().translate(f"m.has_value() ? {helper} : at::kChar")
    assert rule_text(guarded.expr) == "storage_dtype(acl_dtype(m)) if m is not None else int8"
    with pytest.raises(Untranslatable, match="may be None"):
        translator().translate(helper)


def test_every_rule_of_the_vocabulary_has_a_type():
    known = vocabulary()
    meanings = [
        meaning for section in (known.functions, known.methods) for each in section.values() for meaning in each
    ]
    assert len(meanings) > 100
    for meaning in meanings:
        # An optional parameter counts as guarded, which is for the call to show.
        arguments = [
            kind if isinstance(kind, Setting) else Term(ir.Var(kind.required, f"given_{name}", kind))
            for name, kind in meaning.params.items()
        ]
        one = translator()
        names = [f"p{index}" for index in range(len(arguments))]
        one.names.update(zip(names, arguments, strict=True))
        if meaning in known.functions.get(meaning.name, ()):
            code = f"{meaning.name}({', '.join(names)})"
        else:
            code = f"p0.{meaning.name}({', '.join(names[1:])})"
        value = one.translate(code)
        assert isinstance(value, Aggregate) == (meaning.returns is Returns.SHAPES), code
        if meaning.returns is Returns.SIZE:
            assert str(value.type) == "int", code
