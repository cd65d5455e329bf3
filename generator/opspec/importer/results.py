"""Finds the rules for an adapter's results, and takes out of its steps what those rules say."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from opspec.importer.cpp.hand_overs import is_hand_over
from opspec.importer.cpp.tensors import WRONG_DTYPE
from opspec.importer.cpp.values import is_none
from opspec.importer.failure import Untranslatable
from opspec.importer.passes.body import blocks_of, statements_in, with_each_statement
from opspec.importer.passes.closing import DTYPE, SHAPE, Closer, Open
from opspec.importer.passes.memory import Memory, is_allocation, is_list_allocation
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.types import Type
from opspec.target.formats import BASE_FORMATS

_KEEP_LAYOUT = (".clone()", "aten.empty_like", "aten.zeros_like", "aten.ones_like")
Leaf = Callable[[ir.Statement], ir.Expr | bool | None]


@dataclass(kw_only=True)
class Result:
    """What is known of one result. A rule is None where only the steps know it."""

    name: str = ""  # that the C++ has for it
    shape: ir.Expr | None = None
    dtype: ir.Expr | None = None
    each: tuple[str, ir.Expr] | None = None
    value: ir.Expr | None = None
    alias: str = ""
    present_if: ir.Expr | None = None
    may_be_absent: bool = False
    written_if: ir.Expr | None = None
    format: ir.Expr | None = None
    strides: ir.Expr | None = None  # the input whose layout it has
    # Of an out= or in-place target:
    is_sized: bool = False  # the C++ gives it a shape on some way
    is_always_sized: bool = False
    # When the C++ returns an input, which no functional op may. It is TRUE where no rule can say when.
    is_input_if: ir.Expr | None = None

    @property
    def is_described(self) -> bool:
        return self.shape is not None and self.dtype is not None


def slot(position: int, kind: Type = types.TENSOR) -> ir.Var:
    """What the steps call a result, until its overload gives it a name."""
    return ir.Var(kind, f"_out{position}", kind)


def _stops(statement: ir.Statement) -> bool:
    return is_hand_over(statement) or (isinstance(statement, ir.Require) and statement.test == ir.FALSE)


def _rule_or_none(closer: Closer, block: ir.Block, at: Leaf) -> ir.Expr | None:
    try:
        return closer.over_ways(block, lambda statement: None if _stops(statement) else at(statement))
    except Open:
        return None


def _written_if(block: ir.Block, tensor: ir.Var, closer: Closer, known: Memory) -> ir.Expr | None:
    memory = Memory(replace(closer.body, block=block), known.kernel, [tensor.name])

    def at(statement: ir.Statement) -> ir.Expr | bool | None:
        inside = statement.body if isinstance(statement, ir.For) else ()
        if tensor.name in (*ir.bound_by(statement), *memory.written_by(statement), *memory.written(inside)):
            return ir.TRUE
        return ir.FALSE if isinstance(statement, ir.Finish) else False

    return _rule_or_none(closer, block, at)


class Returned:
    """The results of a functional adapter."""

    def __init__(self, block: ir.Block, closer: Closer, memory: Memory) -> None:
        self.block = block
        self.closer = closer
        self.body = closer.body
        self.memory = memory
        self.finishes = [each for each in statements_in(block) if isinstance(each, ir.Finish)]

    def lift(self, kinds: Sequence[Type]) -> tuple[list[Result], ir.Block]:
        results = [self._describe(position, kind) for position, kind in enumerate(kinds)]
        for position, (result, kind) in enumerate(zip(results, kinds, strict=True)):
            if not result.alias and result.value is None:
                self._settle(position, result, kind.or_none if result.may_be_absent else kind)
        return results, with_each_statement(self.block, _without_results)

    def _over(self, position: int, of: Callable[[ir.Expr], ir.Expr | None]) -> ir.Expr | None:
        def at(statement: ir.Statement) -> ir.Expr | bool | None:
            return of(statement.results[position]) if isinstance(statement, ir.Finish) else False

        return _rule_or_none(self.closer, self.block, at)

    def _describe(self, position: int, kind: Type) -> Result:
        closer, values = self.closer, [finish.results[position] for finish in self.finishes]
        result = Result(name=next(filter(None, map(self.body.hint_of, reversed(values))), ""))
        if not kind.holds_tensors:
            return replace(result, value=self._over(position, closer.closed))
        if kind.is_list:
            return self._describe_list(result, values)
        only = values[0] if len(set(values)) == 1 else None
        if isinstance(only, ir.Var) and only.name in closer.inputs and only.type == types.TENSOR:
            return replace(result, alias=only.name)
        result.shape = self._over(position, lambda value: closer.described_if_there(value, SHAPE))
        result.dtype = self._over(position, lambda value: closer.described_if_there(value, DTYPE))
        result.may_be_absent = any(value.type.optional for value in values)
        models = {self._layout_model(value) for value in values}
        if len(models) == 1 and result.is_described:
            result.strides = models.pop()
        if result.may_be_absent:
            is_there = self._over(position, lambda value: closer.closed(ir.IsNone(types.BOOL, value, negated=True)))
            if is_there == ir.FALSE:
                return replace(result, shape=rule("[0]"), dtype=rule("float32"), present_if=is_there)
            if is_there is None or not result.is_described:
                return replace(result, shape=None, dtype=None)
            result.may_be_absent = is_there != ir.TRUE
            result.present_if = is_there if result.may_be_absent else None
        return result

    def _layout_model(self, value: ir.Expr) -> ir.Expr | None:
        """The input that the value is a clone of, or is made like."""
        made = self.body.values.get(value.name) if isinstance(value, ir.Var) else value
        if not isinstance(made, ir.Apply) or made.builtin.name not in _KEEP_LAYOUT:
            return None
        model, *others = made.args
        has_format = any(each.type.required == types.MEMORY_FORMAT and not is_none(each) for each in others)
        is_input = isinstance(model, ir.Var) and model.name in self.closer.inputs and not model.declared.optional
        return model if is_input and not has_format else None

    def _describe_list(self, result: Result, values: Sequence[ir.Expr]) -> Result:
        """Only a list that every way allocates alike."""
        described = []
        for value in values:
            made = self.body.values.get(value.name) if isinstance(value, ir.Var) else None
            if not isinstance(made, ir.Comprehension) or not is_list_allocation(made):
                return result
            try:
                source, bound = self.closer.closed(made.source), frozenset({made.name})
                shape, dtype = (self.closer.described(made.item, each, bound) for each in (SHAPE, DTYPE))
            except Open:
                return result
            described.append([replace(made, source=source, item=each) for each in (shape, dtype)])
        if not described or not all(all(map(self.closer.same, each, described[0])) for each in described):
            return result
        shapes, dtypes = described[-1]
        return replace(result, each=(shapes.name, shapes.source), shape=shapes.item, dtype=self._item_dtype(dtypes))

    def _item_dtype(self, dtypes: ir.Comprehension) -> ir.Expr:
        """The first item's dtype stands for each item's own, if lists of several dtypes are handed over."""
        source = dtypes.source
        if source.type != types.TENSORS or not self.closer.same(dtypes.item, rule("x[0].dtype", x=source)):
            return dtypes.item
        is_sorted_out = rule("is_uniform(x)", x=source) in ir.walk(self.block)
        return rule("x.dtype", x=ir.Var(types.TENSOR, dtypes.name, types.TENSOR)) if is_sorted_out else dtypes.item

    def _settle(self, position: int, result: Result, kind: Type) -> None:
        """Has the steps write the result under its own name."""
        holder = slot(position, kind)
        allocated = self._allocated(position, result) if result.is_described else set()
        block = self._named(position, holder, allocated, result)
        if allocated:
            written = _written_if(block, holder, self.closer, self.memory)
            if written is None:
                block, result.format = self._named(position, holder, set(), result), None
            elif written != ir.TRUE and not (result.present_if and self.closer.same(written, result.present_if)):
                result.written_if = written
        self.block = block

    def _family(self, value: ir.Expr) -> set[str] | None:
        """The names that lead from allocations to the value, if it is nothing but one of those, or None."""
        if is_none(value):
            return set()
        if not isinstance(value, ir.Var):
            return None
        if value.name in self.body.joins:
            join = self.body.joins[value.name]
            first, second = self._family(join.then), self._family(join.otherwise)
            return None if first is None or second is None else {value.name, *first, *second}
        made = self.body.values.get(value.name)
        return {value.name} if made and (is_allocation(made) or is_list_allocation(made)) else None

    def _allocated(self, position: int, result: Result) -> set[str]:
        """The names that can be the result's own, as the spec allocates it."""
        others = {name for each in self.finishes for name in ir.reads(each.results[:position])}
        families = [self._family(finish.results[position]) for finish in self.finishes]
        names = {name for family in families for name in family or ()}
        made = {name: self.body.values[name] for name in names if name in self.body.values}
        sources = {_format_source(each) for each in made.values()}
        source = next(iter(sources), None)
        is_input = isinstance(source, ir.Var) and source.name in self.closer.inputs
        # A spec's `formats` keeps any other format even where internal formats are not allowed.
        is_usual = isinstance(source, ir.Const) and source.value in (*BASE_FORMATS, "NC1HWC0")
        is_stated = source is None or is_usual or is_input
        if len(sources) != 1 or not is_stated or names & others or self._is_used_and_left_out(position, names):
            return set()
        if not all(self._is_as_described(name, position, result) for name in made):
            return set()
        result.format = source
        return names

    def _is_used_and_left_out(self, position: int, names: set[str]) -> bool:
        """Whether a launch may get the tensor on a way that returns None for it, where the spec allocates nothing."""
        is_used = False
        for statement in statements_in(self.block):
            if isinstance(statement, ir.Finish) and is_used and is_none(statement.results[position]):
                return True
            is_used |= isinstance(statement, ir.Launch | ir.Effect) and not names.isdisjoint(ir.reads([statement]))
        return False

    def _is_as_described(self, name: str, position: int, result: Result) -> bool:
        """Whether the result's rules give this allocation's shape and dtype wherever it is used."""
        variable = ir.Var(types.TENSOR, name, types.TENSOR)
        assert result.shape is not None and result.dtype is not None
        if result.each is not None:
            return True
        try:
            shape, dtype = (self.closer.described(variable, each) for each in (SHAPE, DTYPE))
        except Open:
            return False
        if self.closer.same(shape, result.shape) and self.closer.same(dtype, result.dtype):
            return True
        scope = _scope_of(name, self.block)
        copies = [
            each
            for each in statements_in(scope)
            if isinstance(each, ir.Assign) and each.name in self.body.joins and each.value == variable
        ]
        is_only_copied = ir.reads(scope).count(name) == len(copies)
        if copies and not is_only_copied and not any(copy in scope for copy in copies):
            return False
        families = [
            self._family(each.results[position]) for each in statements_in(scope) if isinstance(each, ir.Finish)
        ]
        return is_only_copied or all(family is not None and name in family for family in families)

    def _named(self, position: int, holder: ir.Var, allocated: set[str], result: Result) -> ir.Block:
        def changed(statement: ir.Statement) -> list[ir.Statement]:
            if isinstance(statement, ir.Assign) and statement.name in allocated:
                return []
            if not isinstance(statement, ir.Finish):
                return [statement]
            value = statement.results[position]
            if (isinstance(value, ir.Var) and value.name in allocated) or is_none(value):
                return [statement]
            if self.memory.names(value) & self.closer.inputs:
                result.is_input_if = self._over(position, self._is_input) or ir.TRUE
                value = self._apart(value)
            if value.type.optional and not holder.type.optional:
                value = rule("given(x)", x=value)
            return [ir.Assign(holder.name, holder.type, value, span=statement.span), statement]

        def renamed(node: ir.Node) -> ir.Node:
            if isinstance(node, ir.Var) and node.name in allocated:
                return ir.Var(node.type if holder.type.optional else node.type.required, holder.name, holder.type)
            return node

        return ir.rewrite(with_each_statement(self.block, changed), renamed)

    def _is_input(self, value: ir.Expr) -> ir.Expr:
        meaning = self.closer.meaning(value.name) if isinstance(value, ir.Var) else value
        if isinstance(meaning, ir.Conditional):
            return self.closer.merged(meaning.test, *map(self._is_input, (meaning.then, meaning.otherwise))) or ir.TRUE
        return ir.Const(types.BOOL, bool(self.memory.names(value) & self.closer.inputs))

    def _apart(self, value: ir.Expr) -> ir.Expr:
        """`check` refuses a result that certainly is an input. Lowering copies one that may be."""
        is_certain = value.type == types.TENSOR and self._is_input(value) == ir.TRUE
        return rule("x.clone()", x=value) if is_certain else value


def _without_results(statement: ir.Statement) -> list[ir.Statement]:
    return [replace(statement, results=()) if isinstance(statement, ir.Finish) else statement]


def _format_source(made: ir.Expr) -> ir.Expr | None:
    allocation = made.item if isinstance(made, ir.Comprehension) else made
    assert isinstance(allocation, ir.Apply)
    return allocation.args[2] if len(allocation.args) > 2 else None


def _scope_of(name: str, block: ir.Block) -> ir.Block:
    """The statements that follow the name's assignment in its own block."""
    for position, statement in enumerate(block):
        if name in ir.bound_by(statement):
            return block[position + 1 :]
        for inner in blocks_of(statement):
            if found := _scope_of(name, inner):
                return found
    return ()


# The targets of variants


def lift_target(block: ir.Block, target: ir.Var, closer: Closer) -> tuple[Result, ir.Block]:
    """The shape that the C++ gives a target and the dtype that it holds it to, and the block without those steps."""

    def is_resize(statement: ir.Statement) -> bool:
        return isinstance(statement, ir.Resize) and statement.target.name == target.name

    def is_dtype_check(statement: ir.Statement) -> bool:
        return wanted_dtype(statement) is not None

    def new_shape(statement: ir.Statement) -> ir.Expr | None:
        return statement.shape if isinstance(statement, ir.Resize) and is_resize(statement) else None

    def wanted_dtype(statement: ir.Statement) -> ir.Expr | None:
        match statement:
            case ir.Require(message=(words, wanted, _, own)) if words == WRONG_DTYPE and not isinstance(wanted, str):
                return wanted if own == rule("x.dtype", x=target) else None
        return None

    def over_ways(stated: Callable[[ir.Statement], ir.Expr | None]) -> ir.Expr | None:
        """The rule on the ways that have a statement which states one."""

        def at(statement: ir.Statement) -> ir.Expr | bool | None:
            if expr := stated(statement):
                return closer.closed(expr)
            return None if isinstance(statement, ir.Finish) else False

        return _rule_or_none(closer, block, at)

    if _is_resized_twice(block, is_resize, closer):
        raise Untranslatable("an `out=` tensor is given one shape and then another")
    result = Result(
        name=target.name,
        shape=over_ways(new_shape),
        dtype=over_ways(wanted_dtype) if _is_on_every_way(block, is_dtype_check) else None,
        is_sized=any(map(is_resize, statements_in(block))),
        is_always_sized=_is_on_every_way(block, is_resize),
    )
    if result.dtype is not None:
        block = with_each_statement(block, lambda each: [] if is_dtype_check(each) else [each])
    return result, block


def written_in_some_environments(block: ir.Block, target: ir.Var, closer: Closer, memory: Memory) -> ir.Expr | None:
    """When an out= tensor is written, if no argument decides that. Where one does, the tensor is taken to be empty."""
    written = _written_if(block, target, closer, memory)
    if written is None or isinstance(written, ir.Const) or ir.reads([closer.in_full(written)]):
        return None
    return written


def _is_on_every_way(block: ir.Block, is_it: Callable[[ir.Statement], bool], after: bool = True) -> bool:
    for position, statement in enumerate(block):
        if is_it(statement) or _stops(statement):
            return True
        if isinstance(statement, ir.Finish):
            return False
        if isinstance(statement, ir.If):
            after = _is_on_every_way(block[position + 1 :], is_it, after)
            return all(_is_on_every_way(arm, is_it, after) for arm in blocks_of(statement))
    return after


def _is_resized_twice(block: ir.Block, is_resize: Callable[[ir.Statement], bool], closer: Closer) -> bool:
    for position, statement in enumerate(block):
        if isinstance(statement, ir.Resize) and is_resize(statement):
            later = [
                each for each in statements_in(block[position + 1 :]) if isinstance(each, ir.Resize) and is_resize(each)
            ]
            shapes = [closer.attempt(each.shape) or each.shape for each in (statement, *later)]
            return not all(closer.same(shape, shapes[0]) for shape in shapes)
        if any(_is_resized_twice(inner, is_resize, closer) for inner in blocks_of(statement)):
            return True
    return False


def with_empty_returns(block: ir.Block, targets: set[str], memory: Memory) -> ir.Block:
    """Says so where a variant returns with a target that it has not written."""

    def marked(inner: ir.Block, owed: set[str]) -> tuple[ir.Block, set[str]]:
        statements: list[ir.Statement] = []
        for statement in inner:
            if isinstance(statement, ir.If):
                (then, first), (otherwise, second) = (marked(arm, owed) for arm in blocks_of(statement))
                statement, owed = replace(statement, then=then, otherwise=otherwise), first | second
            elif isinstance(statement, ir.Finish) or is_hand_over(statement):
                statement = replace(statement, empty=bool(owed)) if isinstance(statement, ir.Finish) else statement
                owed = set()
            else:
                owed = owed - memory.certainly_written(statement) - ir.bound_by(statement).keys()
            statements.append(statement)
        return tuple(statements), owed

    return marked(block, targets)[0]
