"""What each built-in declares agrees with its text."""

import re
from pathlib import Path

import pytest

import opspec.templates
from opspec.lang import builtin_table
from opspec.lang.builtins import Builtin, BuiltinName, Syntax
from opspec.lang.notation import Header

ALL = [
    *(builtin for signatures in builtin_table.BUILTINS.values() for builtin in signatures),
    *builtin_table.CHECKED_ARITHMETIC.values(),
    *(value for value in vars(builtin_table).values() if isinstance(value, Builtin)),
]


def test_every_name_that_code_recognises_is_in_the_table():
    assert set(BuiltinName) - set(builtin_table.BUILTINS) == set()


@pytest.mark.parametrize(
    ("header", "words"),
    [
        (Header.MEMORY, "opspec::memory::"),
        (Header.CUSTOM_FUNCTIONS, "custom_ops::"),
        (Header.NPU_VARIABLES, "GetSocVersion"),
        (Header.ENV_VARIABLES, "CheckJitDisable"),
    ],
)
def test_cpp_names_the_headers_that_it_needs(header, words):
    users = [builtin for builtin in ALL if words in builtin.cpp.text]
    assert users
    assert [builtin for builtin in users if header not in builtin.cpp.headers] == []


def test_each_helper_is_in_a_header_that_its_builtin_names():
    folder = Path(opspec.templates.__file__).parent / "op_plugin"

    def text_of(header):
        path = folder / f"{Path(header).name}.j2"
        text = path.read_text() if path.is_file() else ""
        return text + "".join(map(text_of, re.findall(r'#include "(op_plugin/utils/OpSpec\w+\.h)"', text)))

    for builtin in ALL:
        for helper in re.findall(r"opspec::(?:memory::)?(\w+)", builtin.cpp.text):
            assert re.search(rf"\b{helper}\b", "".join(map(text_of, builtin.cpp.headers))), builtin


def test_cpp_uses_each_argument_once():
    """An argument that was printed twice would be evaluated twice, and nested calls would grow exponentially."""
    for builtin in ALL:
        slots = sorted(int(slot) for slot in re.findall(r"\{(\d)\}", builtin.cpp.text))
        assert slots == list(range(len(builtin.params))), builtin


def test_a_builtin_that_reads_the_environment_says_so():
    assert [each for each in ALL if each.reads_env != each.python.text.startswith("env.")] == []


def test_every_function_of_plain_values_is_among_the_random_rules():
    """Those rules are what holds a built-in's C++ to its Python."""
    rules = (Path(__file__).parents[1] / "emit/random_rules.py").read_text()
    plain = {"int", "float", "bool", "list[int]", "dtype", "str"}
    functions = {
        builtin.name
        for builtin in ALL
        if builtin.syntax is Syntax.FUNCTION and {*map(str, builtin.params), str(builtin.result)} <= plain
    }
    # These read torch's and torch_npu's settings, which the program of random rules does not have.
    functions -= {"default_dtype", "cube_math_type", "chosen_cube_math_type"}
    assert len(functions) > 20
    assert [name for name in sorted(functions) if name.isidentifier() and f"{name}(" not in rules] == []
