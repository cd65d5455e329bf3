"""The IR's nodes are distinct values, and walking reaches every node inside one."""

import dataclasses
import itertools
import typing

import pytest

from opspec.diagnostics import Source, Span
from opspec.lang import ir, types
from opspec.lang.check.conversions import built
from opspec.lang.failures import failures

SOURCE = Source("a.yaml", "one two")
NODE_CLASSES = typing.get_args(ir.Node)


def number(name, span=None):
    return ir.Var(types.INT, name, types.INT, span=span)


def filled(node_class):
    """A node with a different variable in every place that can hold a node, and those variables."""
    counter = itertools.count()
    inside = []

    def value(annotation):
        if not any(word in annotation for word in ("Expr", "Var", "ListOf", "Block", "Message")):
            return "words"
        inside.append(number(f"v{next(counter)}"))
        if annotation == "Message":
            return ("words", inside[-1])
        return (inside[-1],) if annotation.startswith(("tuple", "Block")) else inside[-1]

    fields = [field for field in dataclasses.fields(node_class) if field.name != "span"]
    return node_class(**{field.name: value(field.type) for field in fields}), inside


def test_nodes_of_different_classes_differ():
    value = number("n")
    assert ir.Return(value) != ir.Effect(value)
    assert len({ir.Return(value), ir.Effect(value), ir.Return(number("n"))}) == 2
    assert ir.Return(value) != (value,)


def test_every_field_but_the_span_counts():
    here, there = Span(SOURCE, 0, 3), Span(SOURCE, 4, 7)
    assert number("n", here) == number("n", there)
    assert hash(number("n", here)) == hash(number("n"))
    assert number("n") != number("m")
    assert ir.Const(types.INT, 1) != ir.Const(types.BOOL, True)
    assert ir.Rule(number("n"), "n", here) == ir.Rule(number("n"), "(n)", there)


def test_a_node_cannot_change():
    with pytest.raises(dataclasses.FrozenInstanceError):
        number("n").name = "m"


@pytest.mark.parametrize("node_class", NODE_CLASSES, ids=lambda node_class: node_class.__name__)
def test_walking_and_rewriting_reach_every_field(node_class):
    node, inside = filled(node_class)
    assert list(ir.children(node)) == inside

    def primed(each):
        return number(f"{each.name}'") if each in inside else each

    assert list(ir.children(ir.rewrite(node, primed))) == [number(f"{each.name}'") for each in inside]


def test_a_walk_goes_level_by_level_and_into_a_function_only_when_asked():
    body = (ir.Return(built("soc")),)
    function = ir.Function(
        "f", "", (), types.SOC, body, reads_env=True, reads_requires_grad=False, raises=failures(body), depth=1
    )
    call = ir.Call(types.SOC, function, ())
    total = built("+", built("neg", number("a")), number("b"))
    assert ir.reads([total]) == ["b", "a"]
    assert ir.walk([call]) == [call]
    assert ir.walk_through_calls([call, call]) == [call, call, body[0], built("soc")]


def test_a_named_value_is_assigned_before_its_first_use_and_keeps_its_place():
    here = Span(SOURCE, 0, 3)
    values = ir.Values({"unused": number("x"), "b": number("a"), "a": number("x", here)})
    first, second = ir.Return(number("y")), ir.Return(number("b"))
    block = values.place([first, second, second])
    assignments = (ir.Assign("a", types.INT, number("x")), ir.Assign("b", types.INT, number("a")))
    assert block == (first, *assignments, second, second)
    assert block[1].span == here
