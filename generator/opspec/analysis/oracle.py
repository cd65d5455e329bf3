"""Answers a skeleton's questions: the value of a rule on one SoC, as far as it does not depend on the call.

The oracle knows no built-in. Whatever has known operands is printed as in the contract, and that Python is run.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from types import CodeType
from typing import NoReturn

from opspec.analysis.exploration import UNKNOWN, Exploration, Scope, Unknown, Value, Walk
from opspec.analysis.skeleton import Skeleton, SkeletonPrinter
from opspec.lang import ir
from opspec.lang.builtins import BuiltinName, Syntax
from opspec.lang.python_rules import PythonRules, python_function
from opspec.lang.python_text import function_name, private_name
from opspec.runtime.backports import assert_never
from opspec.runtime.contracts import rules
from opspec.runtime.contracts.budget import metered
from opspec.runtime.contracts.errors import RULE_ERRORS, CheckError, ContractError, WorkError
from opspec.target.env import Env

# Functions that each call the next twice, with other arguments, would otherwise cost exponential time.
_MAX_EXPLORED_CALLS = 1000
_MAX_NESTING = 100  # of rules within rules, counted through calls. More would overflow Python's stack.


class _AsksForSetting(Exception):
    """A rule reads more of the environment than its SoC."""


class _SocAlone:
    """An environment whose JIT mode, kernels and versions are left open."""

    def __init__(self, env: Env) -> None:
        self.soc = env.soc
        self.family = env.family

    def __getattr__(self, setting: str) -> NoReturn:
        raise _AsksForSetting


@functools.cache
def _code(source: str, mode: str) -> CodeType:
    return compile(source, "<rule>", mode)


class Program:
    """The printed Python of one op's rules and functions, made as it is needed and shared by its oracles."""

    def __init__(self) -> None:
        self._namespace: dict[str, object] = {"rules": rules}
        self.is_too_costly = False  # a rule has reached the limit on work, so no more functions are run
        self._defined: set[str] = set()
        self._rules: dict[ir.Expr, Callable[..., Value]] = {}
        self._skeletons: dict[str, tuple[SkeletonPrinter, Skeleton]] = {}

    def rule(self, rule: ir.Expr, names: Sequence[str]) -> Callable[..., Value]:
        """The rule as a function of the environment and of the variables that it reads."""
        if rule not in self._rules:
            for called in ir.functions([rule]).values():
                self._define(called)
            text = PythonRules(set(), names, [rule]).expr(rule)
            function = eval(_code(f"lambda {', '.join(['env', *names])}: {text}", "eval"), self._namespace)
            self._rules[rule] = metered("a rule", function)
        return self._rules[rule]

    def _define(self, function: ir.Function) -> None:
        if function.name not in self._defined:
            self._defined.add(function.name)
            source = f"from __future__ import annotations\n{python_function(function, set())}"
            exec(_code(source, "exec"), self._namespace)
            self._namespace[private_name(function.name)] = self._namespace[function_name(function.name)]

    def skeleton(self, function: ir.Function) -> tuple[SkeletonPrinter, Skeleton]:
        if function.name not in self._skeletons:
            printer = SkeletonPrinter()
            names = [param.name for param in function.params]
            self._skeletons[function.name] = printer, printer.function("walk", function.body, names)
        return self._skeletons[function.name]


class Oracle:
    """`value` raises a `CheckError` for a rule that fails whatever the call is."""

    def __init__(self, program: Program, env: Env, *, settings_open: bool) -> None:
        """With `settings_open`, only the SoC of `env` counts as known."""
        self.env = env
        self.has_met_setting = False
        self._program = program
        self._rules_env = _SocAlone(env) if settings_open else env
        self._results: dict[Hashable, Value | CheckError] = {}
        self._explored_calls = 0
        self._nesting = 0

    def value(self, rule: ir.Expr, scope: Scope) -> Value:
        self._nesting += 1
        try:
            return self._value(rule, scope)
        finally:
            self._nesting -= 1

    def _value(self, rule: ir.Expr, scope: Scope) -> Value:
        match rule:
            case ir.Const():
                return rule.value
            case ir.Var():
                return scope.get(rule.name, UNKNOWN)
            case ir.Logic():
                return self._logic(rule, scope)
            case ir.Conditional():
                return self._conditional(rule, scope)
            case ir.Apply():
                return self._apply(rule, scope)
            case ir.Call():
                return self._call(rule, scope)
            case ir.ListOf() | ir.IsNone() | ir.Member() | ir.InFamilies() | ir.Gate() | ir.Comprehension():
                return self._whole(rule, scope)
            case _:
                assert_never(rule)

    def value_if_any(self, rule: ir.Expr, scope: Scope) -> Value:
        """For a rule that a call may never come to, so that its failure says nothing."""
        try:
            return self.value(rule, scope)
        except CheckError:
            return UNKNOWN

    def scope_after(self, assignments: Iterable[ir.Assign]) -> Scope:
        scope: dict[str, Value] = {}
        for assignment in assignments:
            value = self.value_if_any(assignment.value, scope)
            if not isinstance(value, Unknown):
                scope[assignment.name] = value
        return scope

    def _logic(self, rule: ir.Logic, scope: Scope) -> Value:
        decisive = rule.operator is ir.Connective.OR
        rest: list[ir.Expr] = []
        is_shorter = False
        for operand in rule.operands:
            value = self.value_if_any(operand, scope) if rest else self.value(operand, scope)
            if isinstance(value, Unknown):
                rest.append(value.rest or operand)
            elif value == decisive:
                return decisive
            is_shorter |= value is not UNKNOWN
        if not rest:
            return not decisive
        if not is_shorter:
            return UNKNOWN
        return Unknown(rest[0] if len(rest) == 1 else replace(rule, operands=tuple(rest)))

    def _conditional(self, rule: ir.Conditional, scope: Scope) -> Value:
        test = self.value(rule.test, scope)
        if isinstance(test, Unknown):
            return _common([self.value_if_any(rule.then, scope), self.value_if_any(rule.otherwise, scope)])
        chosen = rule.then if test else rule.otherwise
        value = self.value(chosen, scope)
        return Unknown(chosen) if value is UNKNOWN else value

    def _apply(self, rule: ir.Apply, scope: Scope) -> Value:
        if rule.builtin.syntax is Syntax.INSERTED or rule.builtin.acts or rule.type.holds_tensors:
            return UNKNOWN
        operands = []
        for arg in rule.args:
            operand = self.value(arg, scope)
            if isinstance(operand, Unknown):
                if operand.rest and rule.builtin.name == BuiltinName.NOT:
                    return Unknown(replace(rule, args=(operand.rest,)))
                return UNKNOWN
            operands.append(operand)
        return self._on_operands(rule, operands)

    def _call(self, rule: ir.Call, scope: Scope) -> Value:
        if rule.function.acts:
            return UNKNOWN
        operands = [self.value(arg, scope) for arg in rule.args]
        operands = [UNKNOWN if isinstance(operand, Unknown) else operand for operand in operands]
        if operands and not rule.function.reads_env and all(operand is UNKNOWN for operand in operands):
            return UNKNOWN
        # Exploring comes first because it remembers each call, and the function's own Python does not.
        value = self._once((rule.function.name, *operands), lambda: self._explore(rule.function, operands))
        if value is UNKNOWN and UNKNOWN not in operands and not self._program.is_too_costly:
            return self._on_operands(rule, operands)
        return value

    def _explore(self, function: ir.Function, operands: Sequence[Value]) -> Value:
        """The result that every way through the function gives, if there is one."""
        self._explored_calls += 1
        if self._explored_calls > _MAX_EXPLORED_CALLS or self._nesting > _MAX_NESTING:
            return UNKNOWN
        printer, skeleton = self._program.skeleton(function)

        def once(walk: Walk) -> Value | CheckError:
            try:
                skeleton(walk)
            except CheckError as error:
                return error
            return walk.result

        exploration: Exploration[Value | CheckError] = Exploration(printer, self.value)
        exploration.run(once, {param.name: value for param, value in zip(function.params, operands, strict=True)})
        results = [ending for ending in exploration.endings.values() if not isinstance(ending, CheckError)]
        if not results:
            raise CheckError(f"{function.name} cannot return")
        return _common(results)

    def _on_operands(self, rule: ir.Apply | ir.Call, operands: Sequence[Value]) -> Value:
        names = [f"operand__{index}" for index in range(len(operands))]
        args = tuple(ir.Var(arg.type, name, arg.type) for arg, name in zip(rule.args, names, strict=True))
        return self._run(replace(rule, args=args), names, operands)

    def _whole(self, rule: ir.Expr, scope: Scope) -> Value:
        nodes = ir.walk([rule])
        own = {node.name for node in nodes if isinstance(node, ir.Comprehension)}
        names = sorted({node.name for node in nodes if isinstance(node, ir.Var)} - own)
        values = [scope.get(name, UNKNOWN) for name in names]
        return UNKNOWN if UNKNOWN in values or ir.acts([rule]) else self._run(rule, names, values)

    def _run(self, rule: ir.Expr, names: Sequence[str], values: Sequence[Value]) -> Value:
        function = self._program.rule(rule, names)

        def run() -> Value:
            try:
                return function(self._rules_env, *values)
            except _AsksForSetting:
                self.has_met_setting = True
                return UNKNOWN
            except WorkError:
                self._program.is_too_costly = True
                return UNKNOWN
            except (ContractError, *RULE_ERRORS) as error:
                raise CheckError("the rule has no value") from error

        return self._once((function, *values), run)

    def _once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Every run must get the same answer, even from a rule that is near the limit on work."""
        if key not in self._results:
            try:
                self._results[key] = compute()
            except CheckError as error:
                self._results[key] = error
        result = self._results[key]
        if isinstance(result, CheckError):
            raise result.with_traceback(None)
        return result


def _common(values: Sequence[Value]) -> Value:
    first = values[0]
    return first if not isinstance(first, Unknown) and all(value == first for value in values) else UNKNOWN
