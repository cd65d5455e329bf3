"""The IR's statements, and the shared rule functions that are made of them."""

from __future__ import annotations

from dataclasses import field

from opspec.diagnostics import Span
from opspec.lang.builtins import ErrorKinds
from opspec.lang.ir.expressions import Const, Expr, ListOf, Located, Message, Var
from opspec.lang.records import Remembering, record
from opspec.lang.types import Type
from opspec.runtime.backports import StrEnum
from opspec.runtime.contracts.kinds import Route


class Refusal(StrEnum):
    """What kind of error a `Require` raises."""

    CHECK = "check"
    DOMAIN = "domain"  # an adapter leaves this kind to the kernel


class ErrorCode(StrEnum):
    """The members of torch_npu's ErrCode that a check can give. The C++ adds it to the message."""

    PARAM = "PARAM"
    TYPE = "TYPE"
    VALUE = "VALUE"
    PTR = "PTR"
    INTERNAL = "INTERNAL"
    MEMORY = "MEMORY"
    NOT_SUPPORT = "NOT_SUPPORT"
    NOT_FOUND = "NOT_FOUND"
    UNAVAIL = "UNAVAIL"
    ACL = "ACL"
    HCCL = "HCCL"


class JumpKind(StrEnum):
    BREAK = "break"
    CONTINUE = "continue"


@record
class Assign(Located):
    """`name = value`. The type is the local's, which it has had since its first assignment."""

    name: str
    type: Type
    value: Expr


@record
class Unpack(Located):
    """`a, b = value`, where the value is a tuple."""

    targets: tuple[str, ...]  # "_" drops a member
    types: tuple[Type, ...]  # those that the locals have
    value: Expr


@record
class Append(Located):
    """`target.append(value)`."""

    target: Var
    value: Expr
    # The list gains at most an item for each of another's, so it cannot grow too long. That only saves a test.
    bounded: bool = field(default=False, compare=False)


@record
class Require(Located):
    """Refuses the call unless the test holds."""

    test: Expr
    message: Message
    error: Refusal = Refusal.CHECK
    code: ErrorCode = ErrorCode.PARAM


@record
class ExpectRank(Located):
    """Like the next two, it holds an input to its domain: each item of a list, and an optional where it is given."""

    subject: Var
    least: int
    exactly: bool


@record
class ExpectTensor(Located):
    """Holds a tensor to a shape and to dtypes."""

    subject: Var
    shape: Expr | None
    dtypes: ListOf | None
    broadcasts_to: Expr | None


@record
class ExpectRange(Located):
    """Holds a number between two bounds."""

    subject: Var
    low: Expr | None
    high: Expr | None


@record
class ExpectSizes(Located):
    """Refuses a shape with a negative size."""

    output: str  # as the message names it
    shape: Expr


@record
class CheckOverlap(Located):
    """Refuses an out= or in-place target that overlaps the other arguments."""

    target: Var
    shape: Expr | None  # what it is resized to
    read: tuple[Var, ...]
    written: tuple[Var, ...]


@record
class If(Located):
    """An `elif` is an `If` that is alone in `otherwise`."""

    test: Expr
    then: Block
    otherwise: Block


@record
class For(Located):
    """`for name in source: body`."""

    name: str
    source: Expr
    body: Block


@record
class Jump(Located):
    """`break` or `continue`."""

    keyword: JumpKind


@record
class Return(Located):
    """Ends a shared rule function. A backend's steps end with `Finish`."""

    value: Expr | None  # None in a function that has no result


@record
class Warn(Located):
    """Gives the caller a warning."""

    text: str


@record
class Effect(Located):
    """A call that is made for what it does, such as a write."""

    value: Expr


@record
class Launch(Located):
    """Runs an aclnn or aclop kernel."""

    kernel: str
    args: tuple[Expr, ...]  # one for each parameter of the prototype
    in_place: frozenset[int] = frozenset()  # outputs that are the caller's tensors, which may not be contiguous
    resized: frozenset[int] = frozenset()  # outputs that take the size that the kernel reports, after a wait
    workspace: Expr | None = None  # the caller's memory for an aclnn kernel to work in
    uncached: bool = False  # it bypasses CANN's cache of executors, whatever its kernel's declaration says


@record
class OpCall(Located):
    """Calls a form of another op, and binds its results."""

    targets: tuple[str, ...]  # "_" drops a result
    op: str
    form: str
    args: tuple[Expr, ...]
    types: tuple[Type, ...] = ()  # those that the targets have
    route: Route | None = None  # None in a gradient, which goes through the dispatcher


@record
class Allocate(Located):
    """Binds a name to a new tensor."""

    name: str
    shape: Expr
    dtype: Expr
    format: Expr | None  # a tensor to take it from, or a format
    strides: Expr | None = None  # None for a contiguous tensor
    appends: bool = False  # the name is a list's, which gains the tensor


@record
class Resize(Located):
    """Gives an out= target the shape of its output."""

    target: Var
    shape: Expr


@record
class FallBack(Located):
    """Hands the call to acl_op if `kernel` is missing or, with no kernel, at once."""

    kernel: str | None
    why: str = field(compare=False)  # it quotes the spec
    in_steps: bool = False  # written as `return acl_op`, and not under `fallback`


@record
class Finish(Located):
    """Ends a backend's steps. A spec names no results: lowering fills in a value for each output."""

    results: tuple[Expr, ...]
    empty: bool = False  # written as `return empty`, which excuses the outputs that no step has written


Statement = (
    Assign
    | Unpack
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
Node = Expr | Statement


@record
class Parameter:
    """A parameter of a shared rule function, or of an op that is called."""

    name: str
    type: Type
    default: Expr | None = None


@record
class Comment:
    """What a spec's author wrote above a statement, or beside it."""

    statement: Span
    text: str


@record
class External:
    """The project's own C++ for a function. The function's body is then only its model."""

    name: str  # in C++, with its namespace
    header: str  # like the sources, a path from the project's folder
    sources: tuple[str, ...]
    simulate_with_model: bool  # the C++ needs a real device, so builds for the simulator compile the model instead
    span: Span = field(compare=False)


@record
class Function(Remembering):
    """A shared rule function."""

    name: str
    doc: str
    params: tuple[Parameter, ...]
    result: Type
    body: Block
    reads_env: bool
    reads_requires_grad: bool
    raises: ErrorKinds
    depth: int  # the longest chain of calls that starts here
    acts: bool = False  # it launches, writes, or calls an op, so only steps can call it
    writes: tuple[int, ...] = ()  # the parameters that it writes to
    external: External | None = None
    constant: Const | None = None  # if the library has `NAME = literal`, which is read by its name and never called
    comments: tuple[Comment, ...] = field(default=(), compare=False)

    def __hash__(self) -> int:
        """Hashing the body would visit a callee once for every path of calls to it."""
        return hash(self.name)
