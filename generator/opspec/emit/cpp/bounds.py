"""What earlier checks show about ranks, lengths and ints, so that an index or a division is known not to raise."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from opspec.lang import ir, types
from opspec.lang.builtins import NEVER, BuiltinName, ErrorKinds
from opspec.lang.failures import DIVISIONS, own_failures

# A value's measure is a tensor's rank, a list's length, or an int itself. This gives names their least measures.
_Least = dict[str, float]

_INDEXING = frozenset({BuiltinName.SIZE, BuiltinName.ITEM, BuiltinName.REPLACE})
_KEEP_MEASURE = frozenset({BuiltinName.SHAPE, BuiltinName.NDIM, BuiltinName.LEN})


class Bounds:
    """Follows one function's statements in order. It knows nothing of a name whose value can change."""

    def __init__(self, params: Iterable[str], statements: Iterable[ir.Statement]) -> None:
        bindings = Counter(params)
        for node in statements:
            if isinstance(node, ir.Assign | ir.Allocate):
                bindings[node.name] += 1
            elif isinstance(node, ir.Append | ir.Resize):
                bindings[node.target.name] += 1
            elif isinstance(node, ir.OpCall | ir.Unpack):
                bindings.update(node.targets)
            elif isinstance(node, ir.Launch) and node.resized:
                bindings.update(ir.reads(node.args[index] for index in node.resized))
        self._unchanging = {name for name, count in bindings.items() if count == 1}
        self._least: _Least = {}
        self._undo: list[list[tuple[str, float]]] = [[]]  # for each open scope, the measures that it has replaced

    def failures(self, node: ir.Apply) -> ErrorKinds:
        """What the built-in itself can raise here."""
        name = node.builtin.name
        if name in _INDEXING and self._measure(node.args[0]) >= _length_needed(node.args[1]):
            return NEVER
        if name in DIVISIONS and node.type == types.INT and self._measure(node.args[1]) > 0:
            return NEVER
        return own_failures(node)

    def _measure(self, node: ir.Expr) -> float:
        if (name := _measured_name(node)) is not None:
            return self._least.get(name, -math.inf)
        if isinstance(node, ir.ListOf):
            return len(node.items)
        return -math.inf

    @contextmanager
    def scope(self) -> Iterator[None]:
        """For code that may not run: what is learnt inside is forgotten afterwards."""
        self._undo.append([])
        yield
        for name, least in reversed(self._undo.pop()):
            self._least[name] = least

    def note_least(self, name: str, least: float) -> None:
        if name in self._unchanging and least > self._least.get(name, -math.inf):
            self._undo[-1].append((name, self._least.get(name, -math.inf)))
            self._least[name] = least

    def note_outcome(self, test: ir.Expr, outcome: bool) -> None:
        for name, least in _implied(test, outcome).items():
            self.note_least(name, least)

    def note_assigned(self, node: ir.Assign) -> None:
        self.note_least(node.name, self._measure(node.value))

    def note_evaluated(self, node: ir.Expr) -> None:
        """An index that did not raise is in range from here on."""
        match node:
            case ir.Apply(builtin=builtin, args=(items, index, *_)) if builtin.name in _INDEXING:
                name, needed = _measured_name(items), _length_needed(index)
                if name is not None and needed < math.inf:
                    self.note_least(name, needed)
        for part in _always_evaluated(node):
            self.note_evaluated(part)


def _always_evaluated(node: ir.Expr) -> Sequence[ir.Expr]:
    if isinstance(node, ir.Apply | ir.Call):
        return node.args
    if isinstance(node, ir.ListOf):
        return node.items
    return ()


def _int_value(node: ir.Expr) -> int | None:
    return node.value if isinstance(node, ir.Const) and type(node.value) is int else None


def _length_needed(index: ir.Expr) -> float:
    value = _int_value(index)
    if value is None:
        return math.inf
    return value + 1 if value >= 0 else -value


def _measured_name(node: ir.Expr) -> str | None:
    """The name whose measure the node has: `x` for `x`, `x.shape`, `x.ndim` and `len(x.shape)`."""
    while isinstance(node, ir.Apply) and node.builtin.name in _KEEP_MEASURE:
        node = node.args[0]
    return node.name if isinstance(node, ir.Var) else None


def _implied(test: ir.Expr, outcome: bool) -> _Least:
    """The least measures that follow from a test having this outcome."""
    match test:
        case ir.Apply(builtin=builtin, args=(operand,)) if builtin.name == BuiltinName.NOT:
            return _implied(operand, not outcome)
        case ir.Apply(builtin=builtin, args=(left, right)):
            return _about(left, _least_by_comparison(builtin.name, _int_value(right), outcome))
        case ir.Member(value=value, options=options) if outcome != test.negated and value.type == types.INT:
            return _about(value, min(option.value for option in options if isinstance(option.value, int)))
        case ir.Logic(operator=operator, operands=operands):
            each = [_implied(operand, outcome) for operand in operands]
            if (operator is ir.Connective.AND) == outcome:  # every operand had that outcome
                return {name: least for implied in each for name, least in implied.items()}
            return {name: min(implied.get(name, -math.inf) for implied in each) for name in each[0]}
        case _:
            return {}


def _about(node: ir.Expr, least: int | None) -> _Least:
    name = _measured_name(node)
    return {} if name is None or least is None else {name: least}


def _least_by_comparison(operator: str, number: int | None, outcome: bool) -> int | None:
    """The least value of the left side, where comparing it with the number has this outcome."""
    if number is None:
        return None
    match operator, outcome:
        case (BuiltinName.EQUAL | BuiltinName.GREATER_OR_EQUAL, True) | (
            BuiltinName.NOT_EQUAL | BuiltinName.LESS,
            False,
        ):
            return number
        case (BuiltinName.GREATER, True) | (BuiltinName.LESS_OR_EQUAL, False):
            return number + 1
        case _:
            return None
