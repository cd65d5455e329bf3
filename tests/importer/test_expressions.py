"""Single C++ expressions, such as a gen_opapi holds."""

import pytest

from opspec.importer.cpp.conversions import as_term
from opspec.importer.cpp.library import Library
from opspec.importer.cpp.sources import Program
from opspec.importer.cpp.translator import Translator
from opspec.importer.cpp.values import Aggregate, Setting, Term
from opspec.importer.cpp.vocabulary import Returns, vocabulary
from opspec.importer.failure import Untranslatable
from opspec.importer.passes.finishing import finished_function
from opspec.importer.signatures import parse_schema
from opspec.importer.syntax import parse_expression
from opspec.lang import ir
from opspec.lang.unparse.expressions import rule_text

SCHEMA = parse_schema(
    "f(Tensor x, Tensor? w, Tensor[] xs, int n, int? m, float p, bool flag, str mode, str? name, int[] dims, "
    "int[]? axes, ScalarType? to, Scalar s) -> Tensor"
)
ARGUMENTS = {argument.name: Term(argument.var) for argument in SCHEMA.arguments}


def translate(code, names=ARGUMENTS):
    translator = Translator(Library(Program(), (2, 13), lambda kernel: None))
    for name, value in names.items():
        translator.declare(name, value)
    return translator.value(parse_expression(code)), translator.flow


def finished_rule(code):
    """As a spec would have it."""
    value, flow = translate(code)
    expr = flow.body.inlined(as_term(value).expr)
    flow.body.block = (ir.Return(expr),)
    (returned,) = finished_function("f", flow.body, [], expr.type, ()).body
    return rule_text(returned.value), str(expr.type)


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
        ("!(flag && n > 0) || p <= 1e-3", "not flag or n <= 0 or p <= 0.001", "bool"),
        ("to.has_value() ? to.value() : at::ScalarType::Half", "value_or(to, float16)", "dtype"),
        ("w.has_value() && w->defined() ? w->scalar_type() : kLong", "w.dtype if w is not None else int64", "dtype"),
        ("axes.value_or(at::IntArrayRef{1})", "value_or(axes, [1])", "list[int]"),
        ("name.has_value() ? const_cast<char *>(name.value().data()) : nullptr", "name", "str | None"),
        ("isIntegralType(x.scalar_type(), true) ? at::kFloat : x.scalar_type()", "floating_dtype(x.dtype)", "dtype"),
        ("at::isIntegralType(x.scalar_type(), false)", "is_integer(x.dtype)", "bool"),
        ("at::native::result_type({x, xs[0]})", "result_type([x, xs[0]])", "dtype"),
        ("op_infer::reduce_ops_npu_output_size(x, n, flag)", "reduce_shape(x.shape, [n], flag)", "list[int]"),
        ("std::get<1>(rms_norm_npu_output_size(x, xs[1]))", "statistics_shape(x.shape, xs[1].ndim)", "list[int]"),
        ("at::Scalar(n)", "n", "Scalar"),
        ("x.stride(0)", "x.stride(0)", "int"),
        ("c10::SmallVector<int64_t, 8>(2, 1)", "[1, 1]", "list[int]"),
        ("[&] { return n; }()", "n", "int"),
        ('mode == "a, b"', 'mode == "a, b"', "bool"),
    ],
)
def test_translation(code, rule, type):
    assert finished_rule(code) == (rule, type)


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
    ],
)
def test_a_value_keeps_the_type_that_cpp_would_pass(code, c_type):
    assert translate(code)[0].passed_as == c_type


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("x.size(0", "is not a C++ expression"),
        ("1; int y = 2", "is not a C++ expression"),
        ("mystery(x)", "`mystery` is not known"),
        ("x.mystery(0)", "`mystery(int)` of Tensor is not known"),
        ("y", "`y` is not known"),
        ("broadcast_ops_npu_output_size(x, p)", "not known for (Tensor, float)"),
        ("std::move()", "`move` is not known for ()"),
        ("m.value_or(1, 2)", "`value_or` is not known for (int | None, int, int)"),
        ("flag ? x : n", "chooses between Tensor and int"),
        ("dims + 2", "list[int] is used as an operand of `+`"),
        ("010", "the number `010`"),
        ("new int64_t[2]", "a C++ new expression has no translation"),
        ("(" * 60 + "1" + ")" * 60, "nested more than"),
    ],
)
def test_what_has_no_translation_is_refused_with_the_reason(code, reason):
    with pytest.raises(Untranslatable) as refusal:
        as_term(translate(code)[0])
    assert reason in str(refusal.value)


def test_a_helper_in_a_branch_checks_only_on_that_branch(project):
    project.import_entries("""
        - func: npu_f(Tensor x, bool flag, str mode) -> Tensor
          op_api: all_version
          gen_opapi:
            out: {size: x, dtype: x}
            new_params: {chosen: 'flag ? npu_gelu_approximate_mode(mode) : 0L'}
            exec: aclnnF, x, chosen, out
        """)
    assert 'not flag or mode in ["none", "tanh"]' in project.spec("npu_f")


def test_a_helper_may_use_an_optional_only_where_a_guard_shows_it():
    helper = "npu_moe_distribute_dispatch_setup_out_dtype(m)"
    guarded, _ = finished_rule(f"m.has_value() ? {helper} : at::kChar")
    assert guarded == "storage_dtype(acl_dtype(m)) if m is not None else int8"
    with pytest.raises(Untranslatable, match="may be None"):
        translate(helper)


def test_every_rule_of_the_vocabulary_has_a_type():
    known = vocabulary()
    sections = [(known.functions, False), (known.replaced, False), (known.helpers, False), (known.methods, True)]
    meanings = [(each, is_method) for section, is_method in sections for own in section.values() for each in own]
    assert len(meanings) > 200
    for meaning, is_method in meanings:
        # An optional parameter counts as guarded, which is for the call to show.
        names = {
            f"p_{name}": kind if isinstance(kind, Setting) else Term(ir.Var(kind.required, f"given_{name}", kind))
            for name, kind in meaning.params.items()
        }
        passed = list(names)
        receiver = f"{passed.pop(0)}." if is_method else ""
        code = f"{receiver}{meaning.name}({', '.join(passed)})"
        value, _ = translate(code, names)
        assert isinstance(value, Aggregate) == (meaning.returns is Returns.SHAPES), code
        if meaning.returns is Returns.SIZE:
            assert str(value.type) == "int", code
