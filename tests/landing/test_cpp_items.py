import pytest

from opspec.landing import pruning
from opspec.landing.cpp_items import Kind, Unreadable, scan
from opspec.landing.signatures import cpp_signature, declared_signature, parse_schema

KNOWN = frozenset({(2, 1), (2, 7), (2, 13)})
AWKWARD = r"""
namespace op_api
{
enum class Mode { kOne = 1, kTwo };
template <typename T, int N = 2>
static T twice(T value) { return N * value; }
const std::map<int, char> kBraces = {{1, '}'}, {2, '\''}};
REGISTER(stub, &twice)
int raw() { return f(R"x(})" {)x", 1'000); }  // trailing }
struct Point { int x() { return 0; } };
bool operator==(Point a, Point b) { return true; }
int forward(int);
#ifdef FEATURE
int maybe(std::array<int, 2> sizes = {1, 2}) noexcept { return 1; }
#endif
}
int op_api::outside(void) { return 0; }
"""


def test_items_are_found_whatever_their_bodies_hold():
    items = [item for item in scan(AWKWARD, KNOWN) if item.kind not in (Kind.OPEN, Kind.CLOSE, Kind.IF, Kind.ENDIF)]
    assert [(item.kind, *item.names) for item in items] == [
        (Kind.CONSTANT, "Mode", "kOne", "kTwo"),
        (Kind.FUNCTION, "twice"),
        (Kind.CONSTANT, "kBraces"),
        (Kind.OTHER,),
        (Kind.FUNCTION, "raw"),
        (Kind.CONSTANT, "Point"),
        (Kind.OTHER,),
        (Kind.PROTOTYPE, "forward"),
        (Kind.FUNCTION, "maybe"),
        (Kind.FUNCTION,),
    ]
    assert {item.namespace for item in items} == {"op_api"}
    assert [item.names for item in items if not item.is_certain] == [("maybe",)]
    assert pruning.without(AWKWARD, scan(AWKWARD, KNOWN), (), {}) == AWKWARD


@pytest.mark.parametrize(
    "text",
    ["#if A\nint f(int a) {\n#else\nint f() {\n#endif\nreturn 0; }", "int f() {", "}", "namespace a {", "#endif"],
)
def test_what_cannot_be_cut_safely_is_refused(text):
    with pytest.raises(Unreadable):
        scan(text, KNOWN)


def test_a_schema_a_definition_and_a_symbol_give_one_signature():
    schema = parse_schema(
        "f.out(Tensor? a, SymInt[2]? b, str c='x,y', bool[3] d, Tensor?[] e, Scalar g, *, Tensor(a!) h) -> Tensor(a!)"
    )
    defined = """const c10::optional<at::Tensor> &a, at::OptionalIntArrayRef b, const c10::string_view,
        ::std::array<bool, N> d, const torch::List<std::optional<at::Tensor>>& e, at::Scalar const& g, at::Tensor& h"""
    linked = (
        "std::optional<at::Tensor> const&, c10::OptionalArrayRef<long>, std::basic_string_view<char, std::char_traits"
        "<char> >, std::array<bool, 3ul>, c10::List<std::optional<at::Tensor> > const&, c10::Scalar const&, at::Tensor&"
    )
    declared = declared_signature(schema, symint=False, const_targets=False)
    assert declared == cpp_signature("f_out", defined) == cpp_signature("f_out", linked)
    assert declared != cpp_signature("f_out", defined.replace("at::Tensor& h", "const at::Tensor& h"))
