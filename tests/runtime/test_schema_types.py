import pytest

from opspec.runtime.contracts.schema_types import ArgumentType, BaseType


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tensor?", ArgumentType(BaseType.TENSOR, optional=True)),
        ("Tensor(a!)[]", ArgumentType(BaseType.TENSOR, is_list=True, annotated=True)),
        ("SymInt[2]?", ArgumentType(BaseType.SYM_INT, is_list=True, length=2, optional=True)),
        ("bool[3]", ArgumentType(BaseType.BOOL, is_list=True, length=3)),
        ("ScalarType", ArgumentType(BaseType.SCALAR_TYPE)),
    ],
)
def test_a_type_is_parsed_and_spelled_again(text, expected):
    assert ArgumentType.parse(text) == expected
    assert expected.spelled("a" if expected.annotated else "") == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Dimname", "not a schema type"),
        ("Tensor[][]", "not a schema type"),
        ("int(a!)", "only a tensor"),
        ("str[]", "lists of `str`"),
        ("bool[]", "length of 1 to 4"),
        ("bool[5]", "length of 1 to 4"),
        ("Tensor[2]", "has no length"),
    ],
)
def test_an_unsupported_type_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        ArgumentType.parse(text)
