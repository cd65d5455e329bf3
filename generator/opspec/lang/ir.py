"""Typed rules and statements. C++ and Python are both printed from these."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from opspec.diagnostics import Span
from opspec.lang.builtins import Builtin
from opspec.lang.types import BOOL, Type


class Const(NamedTuple):
    type: Type
    value: Any  # dtypes and formats are names; a SoC is a `Soc`


class Var(NamedTuple):
    type: Type  # not optional where a guard has shown that it is there
    name: str
    declared: Type


class Apply(NamedTuple):
    type: Type
    builtin: Builtin
    args: tuple[Expr, ...]


class ListOf(NamedTuple):
    type: Type
    items: tuple[Expr, ...]


class Conditional(NamedTuple):
    type: Type
    test: Expr
    then: Expr
    otherwise: Expr


class Logic(NamedTuple):
    type: Type
    operator: str  # "and", "or"
    operands: tuple[Expr, ...]


class IsNone(NamedTuple):
    type: Type
    value: Expr
    negated: bool


class Member(NamedTuple):
    """`value in [constants]`."""

    type: Type
    value: Expr
    options: tuple[Const, ...]
    negated: bool


class InFamilies(NamedTuple):
    type: Type
    families: tuple[str, ...]
    negated: bool


class Gate(NamedTuple):
    """The kernel is present, or CANN or torch has at least this version."""

    type: Type
    subject: str  # "kernel", "cann", "torch"
    value: str


class Comprehension(NamedTuple):
    type: Type
    reduction: str  # "list", "any", "all"
    name: str
    source: Expr
    test: Expr | None
    item: Expr


class Call(NamedTuple):
    type: Type
    function: Function
    args: tuple[Expr, ...]


Expr = Const | Var | Apply | ListOf | Conditional | Logic | IsNone | Member | InFamilies | Gate | Comprehension | Call
Message = tuple[str | Expr, ...]
TRUE = Const(BOOL, True)


class Rule(NamedTuple):
    """An expression with the text and place that it was written in."""

    expr: Expr
    text: str
    span: Span


class Assign(NamedTuple):
    name: str
    type: Type
    value: Expr


class Append(NamedTuple):
    target: Var
    value: Expr


class Require(NamedTuple):
    test: Expr
    message: Message
    error: str = "check"  # or "domain", which an adapter leaves to the kernel


class ExpectRank(NamedTuple):
    """Like the next two, it holds an input to its domain: each item of a list, and an optional where it is given."""

    subject: Var
    least: int
    exactly: bool


class ExpectTensor(NamedTuple):
    subject: Var
    shape: Expr | None
    dtypes: ListOf | None
    broadcasts_to: Expr | None


class ExpectRange(NamedTuple):
    subject: Var
    low: Expr | None
    high: Expr | None


class ExpectSizes(NamedTuple):
    """Refuses a shape with a negative size."""

    output: str  # as the message names it
    shape: Expr


class CheckOverlap(NamedTuple):
    """Refuses an out= or in-place target that overlaps the other arguments."""

    target: Var
    shape: Expr | None  # what it is resized to
    read: tuple[Var, ...]
    written: tuple[Var, ...]


class If(NamedTuple):
    test: Expr
    then: Block
    otherwise: Block


class For(NamedTuple):
    name: str
    source: Expr
    body: Block


class Jump(NamedTuple):
    keyword: str  # "break", "continue"


class Return(NamedTuple):
    value: Expr


class Warn(NamedTuple):
    text: str


class Effect(NamedTuple):
    """A built-in that writes to its first argument."""

    value: Expr


class Launch(NamedTuple):
    kernel: str
    args: tuple[Expr, ...]  # one for each parameter of the prototype
    span: Span
    in_place: frozenset[int] = frozenset()  # outputs that are the caller's tensors, which may not be contiguous


class OpCall(NamedTuple):
    targets: tuple[str, ...]  # "_" drops a result
    op: str
    form: str
    args: tuple[Expr, ...]


class Allocate(NamedTuple):
    name: str
    shape: Expr
    dtype: Expr
    format: Expr | None  # a tensor to take it from, or a format


class Resize(NamedTuple):
    target: Var
    shape: Expr


class FallBack(NamedTuple):
    """Hands the call to acl_op if `kernel` is missing or, with no kernel, at once."""

    kernel: str | None
    why: str


class Finish(NamedTuple):
    results: tuple[Expr, ...]


Statement = (
    Assign
    | Append
    | Require
    | ExpectRank
    | ExpectTensor
    | ExpectRange
    | ExpectSizes
    | CheckOverlap
    | If
    | For
    | Jump
    | Return
    | Warn
    | Effect
    | Launch
    | OpCall
    | Allocate
    | Resize
    | FallBack
    | Finish
)
Block = tuple[Statement, ...]


class Parameter(NamedTuple):
    name: str
    type: Type
    default: Expr | None = None


class Function(NamedTuple):
    name: str
    doc: str
    params: tuple[Parameter, ...]
    result: Type
    body: Block
    reads_env: bool
    reads_requires_grad: bool
    depth: int  # the longest chain of calls that starts here

    def __hash__(self) -> int:
        """Hashing the body would visit a callee once for every path of calls to it."""
        return hash(self.name)


_CHILDREN: dict[type, Any] = {
    Apply: lambda node: node.args,
    ListOf: lambda node: node.items,
    Conditional: lambda node: node[1:],
    Logic: lambda node: node.operands,
    IsNone: lambda node: (node.value,),
    Member: lambda node: (node.value,),
    Comprehension: lambda node: node[3:],
    Call: lambda node: node.args,
    Assign: lambda node: (node.value,),
    Append: lambda node: node,
    Require: lambda node: (node.test, *node.message),
    ExpectRank: lambda node: (node.subject,),
    ExpectTensor: lambda node: node,
    ExpectRange: lambda node: node,
    ExpectSizes: lambda node: (node.shape,),
    CheckOverlap: lambda node: (node.target, node.shape, *node.read, *node.written),
    If: lambda node: (node.test, *node.then, *node.otherwise),
    For: lambda node: (node.source, *node.body),
    Return: lambda node: node,
    Effect: lambda node: node,
    Launch: lambda node: node.args,
    OpCall: lambda node: node.args,
    Allocate: lambda node: node[1:],
    Resize: lambda node: node,
    Finish: lambda node: node.results,
}


def walk(roots: Iterable[object]) -> list[object]:
    """The roots and everything inside them, but not the bodies of the functions that they call."""
    nodes = list(roots)
    for node in nodes:
        if children := _CHILDREN.get(type(node)):
            nodes += children(node)
    return nodes


def reads(roots: Iterable[object]) -> list[str]:
    return [node.name for node in walk(roots) if type(node) is Var]


def functions(roots: Iterable[object]) -> dict[str, Function]:
    """Every function that the roots call, directly or not."""
    found: dict[str, Function] = {}
    pending = [list(roots)]
    for nodes in pending:
        for node in walk(nodes):
            if type(node) is Call and node.function.name not in found:
                found[node.function.name] = node.function
                pending.append(list(node.function.body))
    return found


def walk_through_calls(roots: Iterable[object]) -> list[object]:
    roots = list(roots)
    return walk([*roots, *(statement for function in functions(roots).values() for statement in function.body)])


def reads_env(roots: Iterable[object]) -> bool:
    return any(
        type(node) in (InFamilies, Gate)
        or (type(node) is Apply and node.builtin.name in ("soc", "jit"))
        or (type(node) is Call and node.function.reads_env)
        for node in walk(roots)
    )


def reads_requires_grad(roots: Iterable[object]) -> bool:
    return any(
        (type(node) is Apply and node.builtin.name == ".requires_grad")
        or (type(node) is Call and node.function.reads_requires_grad)
        for node in walk(roots)
    )


class Values:
    """Gives the assignments of named values just before their first use, so that none is dead and checks guard them."""

    def __init__(self, lets: Mapping[str, Expr]) -> None:
        self.pending = dict(lets)

    def needed_by(self, *roots: object) -> Iterator[Assign]:
        for name in reads(roots) if self.pending else ():
            if name in self.pending:
                value = self.pending.pop(name)
                yield from self.needed_by(value)
                yield Assign(name, value.type, value)

    def place(self, statements: Iterable[Statement]) -> Block:
        return tuple(placed for statement in statements for placed in (*self.needed_by(statement), statement))
