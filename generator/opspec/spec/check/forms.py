"""Derives an overload's functions in the op table: the functional one, and its out= and in-place variants."""

from __future__ import annotations

from collections.abc import Sequence

from opspec.diagnostics import fault
from opspec.lang import types
from opspec.lang.check import gates
from opspec.lang.check.scopes import Names
from opspec.lang.records import record
from opspec.runtime.contracts.kinds import ANY_DIFFERENCE, FormKind, Route
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.check.backends import check_backend
from opspec.spec.check.checks import check_checks
from opspec.spec.check.linker import Linker
from opspec.spec.check.steps import StepsOwner
from opspec.spec.check.variants import read_variant, variant_name, with_targets
from opspec.spec.model.backend import Backend
from opspec.spec.model.checks import Check
from opspec.spec.model.op import NEWEST, OLDEST, Difference, Form, Version
from opspec.spec.model.targets import target_checks
from opspec.spec.model.tensors import Input, Output
from opspec.spec.read.nodes import Table


@record
class SharedParts:
    """What has been checked of an overload before its forms are."""

    op: str
    name: str
    table: Table
    inputs: Sequence[Input]
    outputs: Sequence[Output]
    checks: tuple[Check, ...]
    value_sizes: tuple[str, ...]


def check_forms(shared: SharedParts, scope: Names, linker: Linker) -> list[Form]:
    forms = []
    if shared.table.flag(FormKind.FUNCTIONAL, default=True):
        with scope.report:
            forms.append(_functional(shared, scope.extended({}), linker))
    for kind in (FormKind.OUT, FormKind.INPLACE):
        if kind in shared.table.entries:
            with scope.report:
                forms.append(_variant(kind, shared, scope.extended({}), linker))
    return forms


def _functional(shared: SharedParts, scope: Names, linker: Linker) -> Form:
    table = shared.table
    name = f"{shared.op}.{shared.name}" if shared.name else shared.op
    backends = _backends(
        StepsOwner(name, FormKind.FUNCTIONAL, table, shared.inputs, shared.outputs, shared.value_sizes), scope, linker
    )
    return Form(
        op=shared.op,
        overload=shared.name,
        kind=FormKind.FUNCTIONAL,
        params=tuple(shared.inputs),
        checks=shared.checks,
        target_checks=(),
        op_api=backends.get(Route.OP_API),
        acl_op=backends.get(Route.ACL_OP),
        versions=_versions(table),
        exposed=table.flag("exposed"),
        differences=_differences(table, scope),
        symint=_is_symint(shared),
    )


def _variant(kind: FormKind, shared: SharedParts, scope: Names, linker: Linker) -> Form:
    """A variant has the overload's keys, but for those that it gives itself."""
    own, span = shared.table.table(kind), shared.table.keys[kind].span
    table = shared.table.merged(own)
    checks = _own_checks(table, shared.inputs, scope) if "checks" in own.entries else shared.checks
    name = variant_name(kind, shared.table, shared.name)
    variant = read_variant(kind, own)
    params = with_targets(kind, shared.inputs, shared.outputs, span)
    scope = scope.extended({param.name: param.var for param in params})
    op = f"{shared.op}_" if kind is FormKind.INPLACE else shared.op
    owner = StepsOwner(f"{op}.{name}" if name else op, kind, table, params, shared.outputs, shared.value_sizes)
    backends = _backends(owner, scope, linker)
    return Form(
        op=op,
        overload=name,
        kind=kind,
        params=tuple(params),
        checks=checks,
        target_checks=tuple(target_checks(kind, variant, params, shared.outputs, span)),
        op_api=backends.get(Route.OP_API),
        acl_op=backends.get(Route.ACL_OP),
        versions=_versions(table),
        exposed=table.flag("exposed"),
        differences=_differences(table, scope),
        symint=_is_symint(shared),
        variant=variant,
    )


def _own_checks(table: Table, inputs: Sequence[Input], scope: Names) -> tuple[Check, ...]:
    """The outputs were typed under the overload's checks, so a variant's must guard the same optionals."""
    guarded = scope.present
    checks = check_checks(table, inputs, scope)
    if not guarded <= scope.present:
        message = "these checks drop a guard that the outputs rely on"
        advice = "repeat the overload's `is not None` checks"
        raise fault("unguarded-optional", message, table.keys["checks"].span, advice)
    return checks.in_order


def _is_symint(shared: SharedParts) -> bool:
    """op-plugin's table has every custom op with a `SymInt` in that section, and few of ATen's."""
    has_symint = any(each.type.base is BaseType.SYM_INT for each in shared.inputs)
    is_symint = shared.table.flag("symint", default=has_symint and not shared.table.flag("aten"))
    if is_symint and not has_symint:
        span = shared.table.keys["symint"].span
        raise fault("bad-value", "`symint` needs an input of type `SymInt`", span, "remove it")
    return is_symint


def _backends(owner: StepsOwner, scope: Names, linker: Linker) -> dict[Route, Backend]:
    table = owner.table
    routes = [route for route in Route if owner.has_backend(route)]
    if not routes:
        advice = "add `op_api:` with its `steps`, or `acl_op:`"
        raise fault("missing-key", "the op has no backend", table.start, advice)
    backends = {}
    for route in routes:
        with scope.report:
            backends[route] = check_backend(route, owner, scope, linker)
    has_steps = len(backends) < len(routes) or not all(backend.hand_written for backend in backends.values())
    if not has_steps and not (table.flag("aten") and _has_atens_types(owner)):
        for output in owner.outputs:
            if output.from_steps and not output.is_number:
                message = f"`{output.name}` needs a `shape` and a `dtype`, since `{owner.name}` has no steps"
                raise fault("missing-key", message, output.span, "give them, or `like: an_input`")
    return backends


def _has_atens_types(owner: StepsOwner) -> bool:
    """Then the meta of ATen's op can say what the outputs are."""
    from opspec.spec.check.aten_calls import aten_overloads  # few specs need torchgen, which is slow to import

    overloads = aten_overloads(owner.name.partition(".")[0])
    own = [param.type.rule_type for param in owner.params]
    return any(
        each.name == owner.name
        and [param.rule_type for param in each.params] == own
        and len(each.schema.returns) == len(owner.outputs)
        for each in overloads
    )


def _versions(table: Table) -> tuple[Version, Version]:
    if "versions" not in table.entries:
        return OLDEST, NEWEST
    match table.texts("versions"):
        case [first_text, last_text]:
            first = gates.torch_release(first_text.value, first_text.span)
            last = NEWEST if last_text.value == "newest" else gates.torch_release(last_text.value, last_text.span)
            if first <= last:
                return first, last
    message = "`versions` holds the first release and the last"
    raise fault("bad-value", message, table.entries["versions"].span, "write `[2.7, newest]`")


def _differences(table: Table, scope: Names) -> tuple[Difference, ...]:
    return tuple(_difference(node, scope) for node in table.nodes("differences") if isinstance(node, Table))


def _difference(table: Table, scope: Names) -> Difference:
    route = table.string("route")
    for name in table.texts("what"):
        if name.value.removeprefix("backward ") == ANY_DIFFERENCE and "when" not in table.entries:
            raise fault(
                "missing-key", "`any` needs a `when`", name.span, "say which calls differ, or list the differences"
            )
    return Difference(
        what=tuple(" ".join(text.value.split()) for text in table.texts("what")),
        reason=table.string("reason").strip(),
        route=Route(route) if route else None,
        when=scope.optional_rule(table.entries.get("when"), types.BOOL, guarded=False),
    )
