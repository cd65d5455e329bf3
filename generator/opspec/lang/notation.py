"""How a built-in is written in one language: its text, how tightly that binds, and what it needs."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum

from opspec.lang.records import record
from opspec.runtime.backports import StrEnum


class Precedence(IntEnum):
    """How tightly an expression binds, from the loosest. C++, Python and rules all fit this one scale."""

    LOWEST = 0
    CONDITIONAL = 1
    OR = 2
    AND = 3
    NOT = 4  # the word; C++'s `!` is UNARY
    COMPARISON = 5
    SUM = 6
    PRODUCT = 7
    UNARY = 8
    ATOM = 9


class Header(StrEnum):
    """A header that a rule's C++ may need, beyond ATen's."""

    RULES = "op_plugin/utils/OpSpecRules.h"
    MEMORY = "op_plugin/utils/OpSpecMemory.h"
    STEPS = "op_plugin/utils/OpSpecSteps.h"
    RANDOM = "op_plugin/utils/OpSpecRandom.h"
    RESIZING = "op_plugin/utils/OpSpecResizing.h"
    WORKSPACE = "op_plugin/utils/custom_functions/opapi/update_op_api_common.h"
    OP_API_COMMON = "op_plugin/utils/op_api_common.h"
    CANN_INFO = "torch_npu/csrc/core/npu/GetCANNInfo.h"
    CUSTOM_FUNCTIONS = "torch_npu/csrc/aten/CustomFunctions.h"
    NPU_VARIABLES = "torch_npu/csrc/core/npu/NpuVariables.h"
    ENV_VARIABLES = "torch_npu/csrc/framework/interface/EnvVariables.h"


@record
class Printed:
    """An expression as text, with what the text around it must know."""

    text: str
    precedence: Precedence = Precedence.ATOM
    owns: bool = False  # in C++, a list has the type that a local has, and is no view of something

    def at_least(self, needed: Precedence) -> str:
        """The text, in brackets if it binds less tightly than is needed."""
        return self.text if self.precedence >= needed else f"({self.text})"


@record
class Notation:
    """A format string, in which `{0}`, `{1}` and so on stand for the arguments."""

    text: str
    precedence: Precedence | None = Precedence.ATOM  # of the result; None if it is the first argument as it stands
    operands: tuple[Precedence, ...] = ()  # how tightly the first arguments must bind; the rest may be anything
    headers: tuple[str, ...] = ()  # members of `Header`, or the paths of ATen's

    def filled(self, args: Sequence[Printed], *, owns: bool = False) -> Printed:
        """The text with the arguments in their places, in brackets where they need them."""
        if self.precedence is None:
            return args[0]
        texts = [arg.text for arg in args]
        for index, (arg, needed) in enumerate(zip(args, self.operands, strict=False)):
            texts[index] = arg.at_least(needed)
        return Printed(self.text.format(*texts), self.precedence, owns=owns)


UNCHANGED = Notation("{0}", precedence=None)

_ARITHMETIC = {
    "+": Precedence.SUM,
    "-": Precedence.SUM,
    "*": Precedence.PRODUCT,
    "/": Precedence.PRODUCT,
    "//": Precedence.PRODUCT,
    "%": Precedence.PRODUCT,
}


def call(text: str, *headers: str) -> Notation:
    """A call or a name: nothing binds more tightly, and its arguments need no brackets."""
    return Notation(text, headers=headers)


def member(text: str, *headers: str) -> Notation:
    """Like `call`, but the first argument must be an atom, as before a `.` or a `[`."""
    return Notation(text, operands=(Precedence.ATOM,), headers=headers)


def infix(sign: str, right: str = "{1}") -> Notation:
    """Arithmetic, which groups from the left, or a comparison, which does not group at all."""
    text = f"{{0}} {sign} {right}"
    if level := _ARITHMETIC.get(sign):
        return Notation(text, level, (level, Precedence(level + 1)))
    return Notation(text, Precedence.COMPARISON, (Precedence.SUM, Precedence.SUM))


def prefix(sign: str, precedence: Precedence = Precedence.UNARY) -> Notation:
    return Notation(f"{sign}{{0}}", precedence, (Precedence.ATOM,))


def negated(notation: Notation) -> Notation:
    """C++'s `!` before a call."""
    return Notation(f"!{notation.text}", Precedence.UNARY, notation.operands, notation.headers)


def bracketed(sign: str) -> Notation:
    """An operator on bits. C++ and Python rank these differently, so it has brackets of its own."""
    return Notation(f"({{0}} {sign} {{1}})", operands=(Precedence.UNARY, Precedence.UNARY))


def step_helper(text: str) -> Notation:
    """A call of a function in OpSpecSteps.h."""
    return call(f"opspec::{text}", Header.STEPS)


def helper(text: str) -> Notation:
    """A call of a function in OpSpecRules.h."""
    return call(f"opspec::{text}", Header.RULES)
