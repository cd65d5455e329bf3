"""The whole numbers and strings that a contract's code holds. A wrong limit shows only in calls beside it."""

from __future__ import annotations

import ast
import functools
import inspect
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType

from ...runtime.contracts.contract import Contract
from ...target.dtypes import DTYPES
from ...target.socs import FAMILIES

Constant = int | str


def constants_in(functions: Iterable[object]) -> list[Constant]:
    """Those in the functions' own code, each once. What is no function has none."""
    codes = tuple(inspect.unwrap(function).__code__ for function in functions if isinstance(function, FunctionType))
    return list(dict.fromkeys(_literals(codes)))


def numbers_of(contract: Contract) -> list[int]:
    """The positive ones among the constants of the op's module."""
    constants = constants_of_module(contract.outputs.__module__)
    return sorted(constant for constant in constants if isinstance(constant, int) and constant > 0)


def words_of(contract: Contract) -> list[str]:
    return _words_of_module(contract.outputs.__module__)


@functools.cache
def _words_of_module(module: str) -> list[str]:
    """The strings that its conditions compare with, other than dtypes. A shared function's count too."""
    sources = [inspect.getsource(function) for function in _functions_of_module(module)]
    comparisons = [node for source in sources for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Compare)]
    constants = {node.value for each in comparisons for node in ast.walk(each) if isinstance(node, ast.Constant)}
    return sorted(each for each in constants if isinstance(each, str) and each not in (*DTYPES, *FAMILIES))


@functools.cache
def constants_of_module(module: str) -> frozenset[Constant]:
    """Those in an op's rules, in its kernels' `requires`, and in the shared functions that they call."""
    return frozenset(constants_in(_functions_of_module(module)))


def _functions_of_module(module: str) -> list[FunctionType]:
    shared = f"{sys.modules[module].__package__}.functions."
    functions = []
    pending, seen = [module], {module}
    while pending:
        name = pending.pop()
        for value in vars(sys.modules[name]).values():
            home = getattr(inspect.getmodule(value), "__name__", "")
            if isinstance(value, FunctionType) and home == name:
                functions.append(value)
            elif home.startswith(shared) and home not in seen:
                seen.add(home)
                pending.append(home)
    return functions


def _literals(constant: object) -> Iterator[Constant]:
    if isinstance(constant, CodeType):
        yield from _literals(constant.co_consts)
    elif isinstance(constant, tuple | frozenset):
        for item in constant:
            yield from _literals(item)
    elif isinstance(constant, int | str) and not isinstance(constant, bool):
        yield constant
