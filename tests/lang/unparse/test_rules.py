import random
import runpy
import textwrap
from pathlib import Path

import pytest

from opspec.diagnostics import Source
from opspec.lang.unparse.expressions import rule_text
from opspec.lang.unparse.statements import function_text
from opspec.spec.check.project import check_sources

RULES = runpy.run_path(str(Path(__file__).parents[2] / "emit/random_rules.py"))
PARAMS = ", ".join(f"{name}: {kind}" for name, kind in RULES["INPUTS"].items())


def checked(code):
    files = {"library.yaml": RULES["LIBRARY"], "f.yaml": code}
    result = check_sources(
        [Source(name, "functions: |\n" + textwrap.indent(text, "  ")) for name, text in files.items()]
    )
    assert not result.findings, code
    return result.catalog.function("subject")


def returning(rule, kind):
    return checked(f"def subject({PARAMS}) -> {kind}:\n    return {rule}\n")


@pytest.mark.parametrize("kind", RULES["LEAVES"])
def test_a_random_rule_reads_back_equal(kind):
    generator = random.Random(kind)
    for _ in range(80):
        function = returning(RULES["rule"](generator, kind, 3), kind)
        assert checked(function_text(function)) == function


@pytest.mark.parametrize(
    ("written", "kind", "printed"),
    [
        ("((a)+(b*2))", "int", "a + b * 2"),
        ("a-(b-1)", "int", "a - (b - 1)"),
        ("-(-a)", "int", "-(-a)"),
        ("maybe if maybe != None else 5", "int", "value_or(maybe, 5)"),
        ("(a if flag else b) if jit else 0", "int", "(a if flag else b) if jit else 0"),
        ("[a,*xs]", "list[int]", "[a] + xs"),
        ("halved(x.shape, -1)", "list[int]", "halved(x.shape)"),
        ("0<=a<x.ndim and flag", "bool", "0 <= a < x.ndim and flag"),
        ("0<=a and b<3", "bool", "0 <= a and b < 3"),
        ("a|b&STEP", "int", "(a | (b & STEP))"),
        ("{'a':1}.get(mode,2)", "int", '{"a": 1}.get(mode, 2)'),
        ("f+a", "float", "f + a"),
        ("x.dtype in (half, torch.bfloat16)", "bool", "x.dtype in [float16, bfloat16]"),
        ("cann<'8.5.0'", "bool", 'cann < "8.5.0"'),
        ("mode=='它\\n\"'", "bool", 'mode == "它\\n\\""'),
    ],
)
def test_a_rule_is_printed_from_its_meaning(written, kind, printed):
    (statement,) = returning(written, kind).body
    assert rule_text(statement.value) == printed


def test_statements_are_printed_as_they_are_typed():
    code = textwrap.dedent('''\
        def subject(xs: list[int], mode: str, n: int = 2) -> float:
            """Says \\"why\\"."""
            total: float = n
            best: int | None = None
            kept = []
            for size in xs:
                if size < 0:
                    continue
                elif size == 0:
                    break
                else:
                    kept.append(size)
                best = size
            require(len(kept) > 0, f"{{none}} of \\"{xs}\\" for {mode == 'all'} and {float('inf')}")
            return total + value_or(best, 0)''')
    assert function_text(checked(code)) == code


def test_long_statements_are_broken_where_they_bind_least():
    code = textwrap.dedent("""\
        def subject(the_first_long_list: list[int], the_second_long_list: list[int], mode: str) -> int:
            total = (sum(the_first_long_list) + len(the_first_long_list) if mode == "the first of them"
                else sum(the_second_long_list) + len(the_second_long_list))
            if (len(the_first_long_list) > len(the_second_long_list) + 1000000
                    or len(the_second_long_list) > len(the_first_long_list) + 1000000):
                return 0
            require(total > 0,
                f"the {{total}} must be positive, whichever of the two lists the mode chooses, but here it is only "
                f"{total + len(the_first_long_list)} for {mode == 'a } b'}")
            return total""")
    assert function_text(checked(code)) == code


@pytest.mark.parametrize(
    ("short", "device"),
    [("x.cpu()", "cpu_device()"), ("x.to(y.device)", "y.device"), ("x.to(current_device())", "current_device()")],
)
def test_moving_a_tensor_is_short_for_a_call_to_aten(short, device):
    code = "def subject(x: Tensor, y: Tensor) -> Tensor:\n    return {}"
    function = checked(code.format(f"aten.to.device(x, {device}, x.dtype)"))
    assert checked(code.format(short)) == function
    assert function_text(function) == code.format(short)


def test_only_a_tensor_with_a_name_is_moved():
    text = "functions: |\n  def subject(x: Tensor) -> Tensor:\n      return x.clone().cpu()\n"
    (finding,) = check_sources([Source("f.yaml", text)]).findings
    assert "only a tensor with a name" in finding.message
