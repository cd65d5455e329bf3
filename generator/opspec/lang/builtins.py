"""What a built-in declares about itself. The built-ins themselves are in builtin_table.py."""

from __future__ import annotations

from enum import Enum, auto

from opspec.lang.notation import Notation
from opspec.lang.records import record
from opspec.lang.types import Type
from opspec.runtime.backports import StrEnum
from opspec.runtime.contracts.kinds import Route

Constant = bool | int | float | str  # a dtype or a format is given by its name


class BuiltinName(StrEnum):
    """The names of the built-ins that code outside the table makes or recognises."""

    ADD = "+"
    SUBTRACT = "-"
    MULTIPLY = "*"
    DIVIDE = "/"
    FLOOR_DIVIDE = "//"
    MODULO = "%"
    NEGATE = "neg"
    ABS = "abs"
    MIN = "min"
    MAX = "max"
    CEIL_DIV = "ceil_div"
    WRAP_DIM = "wrap_dim"

    NOT = "not"
    EQUAL = "=="
    NOT_EQUAL = "!="
    LESS = "<"
    LESS_OR_EQUAL = "<="
    GREATER = ">"
    GREATER_OR_EQUAL = ">="
    IN = "in"
    NOT_IN = "not in"

    LEN = "len"
    ITEM = "[]"
    SLICE_FROM = "[i:]"
    SLICE_UP_TO = "[:j]"
    SLICE = "[i:j]"
    REVERSED = "[::-1]"
    REPLACE = "replace"
    SORTED = "sorted"
    SUM = "sum"
    PROD = "prod"

    AS_SCALAR = "as Scalar"
    PROMOTE = "promote"
    CAN_CAST = "can_cast"
    ITEMSIZE = "itemsize"
    SOC = "soc"
    JIT = "jit"

    SHAPE = ".shape"
    SIZE = "size"  # what `x.shape[i]` becomes
    NDIM = ".ndim"
    DTYPE = ".dtype"
    NUMEL = ".numel()"
    REQUIRES_GRAD = ".requires_grad"
    IS_CONTIGUOUS = ".is_contiguous()"
    RESHAPE = ".reshape()"
    TO = ".to()"
    DTYPE_CAST = "dtype_cast"
    CAT = "cat"
    COPY = ".copy_()"
    HOST = "host"
    NEW_EMPTY = ".new_empty()"
    EMPTY = "empty"
    EMPTY_WITH_FORMAT = "empty_with_format"
    GIVEN = "given"
    RANGE = "range"
    DENSE_STRIDES = ".dense_strides()"
    STRIDES_FOR = "strides_for"


SLICES = frozenset({BuiltinName.SLICE_FROM, BuiltinName.SLICE_UP_TO, BuiltinName.SLICE, BuiltinName.REVERSED})


class Syntax(Enum):
    """How a spec reaches a built-in."""

    FUNCTION = auto()  # `len(x)`
    METHOD = auto()  # `x.to(float32)`
    ATTRIBUTE = auto()  # `x.ndim`
    OPERATOR = auto()  # `a + b`, `not a`, `items[i]`
    WORD = auto()  # `soc`, `float("inf")`
    CONVERSION = auto()  # the checker inserts it where one type stands for another
    MADE = auto()  # the checker makes it for what a spec calls or looks up. Its `origin` says what that is
    INSERTED = auto()  # lowering inserts it, and no spec can write it


class Sharing(Enum):
    """Whose memory a built-in's tensors are, in terms of its first argument."""

    VIEW = auto()  # its memory, with the elements in their order
    REARRANGED = auto()  # its memory, in part or in another order
    ITSELF_OR_COPY = auto()  # its memory or a copy, with the elements in their order
    ITSELF_OR_NEW = auto()  # the argument itself, where there is nothing to compute
    ITEMS = auto()  # items of the lists among its arguments
    NEW_LIKE = auto()  # new memory, which may take its strides from the arguments
    NEW = auto()  # new and contiguous
    NEW_STRIDED = auto()  # new memory, with any strides
    UNKNOWN = auto()  # new memory, or any view of any argument


class ErrorKind(Enum):
    """A kind of error that a rule can raise."""

    INDEX = auto()  # an IndexError
    VALUE = auto()  # a ValueError: division by zero, overflow, a list that is too long
    TORCH = auto()  # ATen or torch_npu refuses its arguments
    CHECK = auto()  # a `require` fails, with its own message


ErrorKinds = frozenset[ErrorKind]
NEVER: ErrorKinds = frozenset()
ANYTHING: ErrorKinds = frozenset({ErrorKind.INDEX, ErrorKind.VALUE, ErrorKind.TORCH})  # that a built-in can


class Feature(Enum):
    """Something about a built-in that its op's contract declares."""

    STRIDES = auto()  # it reads strides, or a storage offset
    RANDOM = auto()  # it draws from a generator
    WAIT = auto()  # it reads a value from the device


@record
class Lookup:
    """The constants that a built-in looks its first argument up in. A second argument is the default."""

    keys: tuple[Constant, ...]
    values: tuple[Constant, ...]
    enum: str = ""  # the input whose numbered `values` these are, for `input.number`


@record
class AtenOp:
    """The op of ATen's that a built-in calls."""

    name: str  # with its overload: "sum.dim_IntList"
    by_reference: frozenset[int] = frozenset()  # the arguments that C++ takes as `at::Tensor&`
    takes_over: bool = False  # it is ATen's own kernel for the op whose steps call it


@record
class OtherOp:
    """The function of the op table that a built-in stands for, until the checker has made a statement of the call."""

    op: str
    form: str
    route: Route


@record
class TupleMember:
    """The member of a tuple that a built-in gives."""

    index: int


@record
class OptionRead:
    """The member of `OPTIONS` that a built-in reads."""

    name: str


@record
class Builtin:
    """One signature of a built-in. Each exists once, so they compare by identity."""

    name: str  # "len"; ".ndim" is an attribute, ".to()" a method and "+" an operator
    params: tuple[Type, ...]
    result: Type
    syntax: Syntax
    rule: Notation  # as a spec writes it
    cpp: Notation
    python: Notation
    # What its arguments can make it raise. The C++ keeps Python's order of evaluation only where these show a need.
    raises: ErrorKinds = ANYTHING
    reads_env: bool = False
    sharing: Sharing | None = None  # every built-in that a spec can get tensors from has one
    owns_list: bool = False  # its C++ gives a list as the type that a local has, and not as a view of something
    keeps_literal: bool = False  # its C++ has its argument's own type, so a literal stays an `int`
    in_gradients: bool = False  # it takes tensors or dtypes, and its Python also works on torch's own
    acts: bool = False  # it does something on the device, so only steps can use it
    writes: tuple[int, ...] = ()  # the arguments that it writes to
    feature: Feature | None = None
    origin: Lookup | AtenOp | OtherOp | TupleMember | OptionRead | None = None

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<{self.name} of {', '.join(map(str, self.params)) or 'nothing'}>"

    @property
    def is_view(self) -> bool:
        """Whether a launch that writes the result means to write the first argument."""
        if self.name == BuiltinName.RESHAPE:
            return True
        return self.sharing in (Sharing.VIEW, Sharing.REARRANGED) and not self.result.is_list
