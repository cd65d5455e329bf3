"""Finds a form's entry in the checkout's table, and the torch releases for which its spec can take over."""

from __future__ import annotations

from dataclasses import dataclass

from opspec.emit.cpp.signatures import parameters
from opspec.landing.releases import NO_RELEASES, Releases, between, newest_range
from opspec.landing.signatures import Schema, Signature, cpp_signature, parse_schema
from opspec.landing.symbols import Sites, defined_for
from opspec.landing.table import Function
from opspec.landing.tree import Symbol, Tree
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.op import Form, Op, Overload, schema


class CannotLand(Exception):
    """Why an op stays as the checkout has it."""


@dataclass(frozen=True, eq=False)
class Placement:
    """Where one form goes."""

    overload: Overload
    form: Form
    function: Function | None  # None if the table lacks it
    releases: Releases  # always a range
    routes: dict[Route, Releases]  # those that the spec generates, each for a range
    signature: Signature
    changes_schema: bool

    @property
    def schema_text(self) -> str:
        """As the table will have it."""
        if self.function and not self.changes_schema:
            return self.function.entry.text("func")
        return schema(self.overload, self.form, for_table=True)

    @property
    def old_signature(self) -> Signature:
        if self.function is None:
            return self.signature
        return self.function.signature(symint=bool(self.function.symint & self.releases))

    @property
    def breaks_callers(self) -> bool:
        """Whether a call that C++ or a formula makes with the old schema may not compile with the new one."""
        if self.function is None or not self.changes_schema:
            return False
        old, new = self.function.schema, parse_schema(self.schema_text)
        if len(new.params) < len(old.params) or old.results != new.results:
            return True
        for was, now in zip(old.params, new.params, strict=False):
            loses_default = now.default is None and was.default is not None
            if loses_default or now._replace(default=was.default) != was:
                return True
        # The C++ of an out= function has no defaults.
        return any(param.default is None or self.form.is_out_in_table for param in new.params[len(old.params) :])


def signature_of(form: Form) -> Signature:
    return cpp_signature(form.function_name, ", ".join(parameters(form)))


def place(tree: Tree, sites: Sites, op: Op, overload: Overload, form: Form, limit: Releases) -> Placement:
    """`limit` has the releases in which all that the form calls exists."""
    known = tree.table.known
    if cause := tree.hidden_in(form.function_name):
        raise CannotLand(f"a file that names {form.function_name} cannot be read: {cause}")
    wanted = between(*form.versions, known)
    entries = [each for each in tree.table.by_name.get(form.name, ()) if each.releases & wanted]
    function = max(entries, key=lambda each: max(each.releases & wanted), default=None)
    signature = signature_of(form)
    changes_schema = False
    if function:
        wanted = _with_same_ints(form, function, wanted & function.releases)
        changes_schema = _changes_schema(op, overload, form, function)
    for route, backend in form.backends.items():
        is_called = route is Route.ACL_OP and form.op_api is not None and form.op_api.fallback is not None
        if backend.hand_written and (is_called or function is None):
            wanted &= defined_for(sites.get(Symbol(route, signature), ()))
            if not wanted:
                raise CannotLand(f"its {route} backend is hand-written, but the checkout has no {route}::{signature}")
    releases = newest_range(wanted & limit, known)
    if not releases:
        raise CannotLand(f"none of the table's torch releases has both {form.name} and all that it calls")
    routes = {route: releases for route, backend in form.backends.items() if not backend.hand_written}
    if function and Route.OP_API in routes:
        # The checkout knows best where aclnn can serve. acl_op is not held back so, as op_api may fall back to it.
        own = function.routes[Route.OP_API] & releases
        if own and own == newest_range(own, known):
            routes[Route.OP_API] = own
    return Placement(overload, form, function, releases, routes, signature, changes_schema)


def _with_same_ints(form: Form, function: Function, releases: Releases) -> Releases:
    if not any(param.base == "SymInt" for param in function.schema.params):
        return releases  # if the spec has one, that is a change of the schema
    same = releases & function.symint if form.symint else releases - function.symint
    if max(releases) not in same:
        fix = f"write `symint: {str(not form.symint).lower()}` in the spec"
        where = "is not" if form.symint else "is"
        raise CannotLand(f"{form.name} {where} in the table's `symint` section; {fix}")
    return same


def _changes_schema(op: Op, overload: Overload, form: Form, function: Function) -> bool:
    """An ATen op's schema is PyTorch's, so the table's stays."""
    entry, ours = function.entry, parse_schema(schema(overload, form, for_table=True))
    if op.aten != (entry.section != "custom"):
        fix = f"write `aten: {str(not op.aten).lower()}` in the spec"
        raise CannotLand(f"{entry.place} has {form.name} under `{entry.section}`; {fix}")
    if "impl_name" in entry.values:
        raise CannotLand(f"{entry.place} sends {form.name} to another function with `impl_name`")
    changes = not op.aten and not _means_the_same(function.schema, ours, overload, form)
    if changes and _returns_written(function.schema) and not _returns_written(ours):
        raise CannotLand(f"{form.name} returns `Tensor(a!)` at {entry.place}; give the spec's output that `type`")
    declared = function.signature(symint=form.symint, schema=ours if changes else None)
    if declared != signature_of(form) or (op.aten and len(ours.results) != len(function.schema.results)):
        raise CannotLand(f"{entry.place} declares {declared}, which is not the spec's {signature_of(form)}")
    if changes and declared != function.signature(symint=form.symint and bool(function.symint)):
        others: list[str] = [key for key in ("dvm", "sparse") if key in entry.values]
        generated = [route for route, backend in form.backends.items() if not backend.hand_written]
        others += [route for route in Route if function.routes[route] and route not in generated]
        if others:
            raise CannotLand(f"the spec changes the parameters of {form.name}, whose {others[0]} code is hand-written")
    return changes


def _returns_written(declared: Schema) -> bool:
    return any(result.is_written for result in declared.results)


def _means_the_same(theirs: Schema, ours: Schema, overload: Overload, form: Form) -> bool:
    """A spec's schema for the table leaves out the defaults that C++ cannot have, and some tables have them."""
    defaults = [param.default for param in parse_schema(schema(overload, form, for_table=False)).params]
    if len(theirs.params) != len(ours.params) or theirs.results != ours.results:
        return False
    return all(
        their in (our, our._replace(default=default))
        for their, our, default in zip(theirs.params, ours.params, defaults, strict=True)
    )


def callable_for(tree: Tree, sites: Sites, form: Form, route: Route | None) -> Releases:
    """The releases in which the checkout has the form already: on a route, or through the dispatcher."""
    signature = signature_of(form)
    declared = tree.table.declared.get(signature, NO_RELEASES)
    if route is not None:
        return declared & defined_for(sites.get(Symbol(route, signature), ()))
    return declared if form.name in tree.table.by_name else NO_RELEASES
