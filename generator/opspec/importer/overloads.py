"""Joins an op's functional, out= and in-place entries into the draft of one overload."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from opspec.importer import aten, steps
from opspec.importer.grouping import group, result_shape, writes_buffers
from opspec.importer.known_ops import facts_of, known_rule
from opspec.importer.recipes import Recipe, slot, tensor
from opspec.importer.signatures import Schema
from opspec.importer.skeletons import input_draft, like_first_tensor, output_names
from opspec.importer.templates import rule, substitute
from opspec.lang import ir
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.op import TargetDtype
from opspec.spec.unparse.drafts import (
    BackendDraft,
    CheckDraft,
    FallbackDraft,
    FormDraft,
    InputDraft,
    NewTensor,
    OutputDraft,
    OverloadDraft,
)
from opspec.spec.unparse.tensors import with_likeness


@dataclass
class ImportedOverload:
    recipes: Sequence[Recipe]  # the first gives the overload its rules
    draft: OverloadDraft
    notes: list[str]  # warnings for the user
    calls_aten: bool  # its reference is code that calls ATen's op
    todo: list[str] = field(default_factory=list)  # comments for the top of the spec

    @property
    def schema(self) -> Schema:
        return self.recipes[0].entry.schema


def overloads_of(recipes: Sequence[Recipe]) -> list[ImportedOverload]:
    overloads: list[ImportedOverload] = []
    for members in group(recipes):
        taken = {overload.draft.name for overload in overloads}
        overloads.append(_Builder(members, taken).build())
    return overloads


class _Builder:
    def __init__(self, recipes: Sequence[Recipe], taken_names: Collection[str]) -> None:
        self.recipes = recipes
        self.main = recipes[0]
        self.schema = self.main.entry.schema
        self.facts = facts_of(self.main)
        self.notes: list[str] = []
        self.writes_buffers = writes_buffers(self.main)
        self.inputs = self.schema.arguments if self.writes_buffers else self.schema.inputs
        self.counterpart = None  # ATen's functional op
        if self.main.entry.aten and not self.writes_buffers:
            self.counterpart = aten.on_cpu(self.schema.op, FormKind.FUNCTIONAL, self.inputs)
        self.name = self._name(taken_names)
        self.outputs = output_names(self._wanted_output_names(), self.inputs)
        written = [target.name for target in self.schema.targets] if self.writes_buffers else self.outputs
        self.slots = {slot(position).name: tensor(name) for position, name in enumerate(written)}
        self.dtypes = [] if self.writes_buffers else [self._dtype(position) for position in range(len(written))]
        self.lets: dict[str, ir.Expr] = {}
        self.sharing_lets = [recipe for recipe in recipes if self._adopt_lets(recipe)]
        self.read: set[str] = set()  # the names that the draft's rules read so far

    def build(self) -> ImportedOverload:
        outputs = self._outputs()
        forms = [self._form(recipe) for recipe in self.recipes]
        reference = self.facts.get("reference") or self._reference()
        draft = OverloadDraft(
            name=self.name,
            inputs=self._inputs(),
            examples=self.facts.get("examples", []),
            lets=self._lets_in_use(),
            outputs=outputs,
            named_outputs=bool(self.outputs) and [result.name for result in self.schema.returns] == self.outputs,
            forms=forms,
            reference=reference,
            prepare=self.facts.get("prepare", ""),
            verbatim={"where": self.facts.get("where", [])},
        )
        return ImportedOverload(self.recipes, draft, self.notes, calls_aten="torch.ops.aten." in reference)

    def _name(self, taken: Collection[str]) -> str:
        name = self.schema.overload
        if self.main.kind is not FormKind.FUNCTIONAL and not self.writes_buffers:
            if self.counterpart is not None:
                name = self.counterpart.overload
            elif self.main.kind is FormKind.OUT:
                name = ""  # the entry's own name goes to the variant
        while name in taken:
            name = f"{name}_{self.main.kind}".lstrip("_")
        return name

    def _wanted_output_names(self) -> list[str]:
        for recipe in self.recipes:
            if recipe.kind is FormKind.OUT:
                return [target.name for target in recipe.entry.schema.targets]
        if all(result.name for result in self.schema.returns):
            return [result.name for result in self.schema.returns]
        return [result.name for result in self.main.results] or [""]

    def _dtype(self, position: int) -> ir.Expr | None:
        """The rule for an output's dtype, which cannot read the results."""
        given = self.main.results[position].dtype if self.main.results else None
        if given is not None and self.slots.keys().isdisjoint(ir.reads([given])):
            return given
        return known_rule(self.main, position, "dtype")

    # Named values

    def _adopt_lets(self, recipe: Recipe) -> bool:
        """Shares an entry's named values, unless another entry means something else by one of the names."""
        for name, value in recipe.effects.lets.items():
            if name in self.outputs or self.lets.get(name, value) != value:
                return False
        self.lets |= recipe.effects.lets
        return True

    def _in_overload(self, recipe: Recipe, expr: ir.Expr) -> ir.Expr:
        """An entry's rule, in the names that the overload has."""
        if recipe not in self.sharing_lets:
            expr = recipe.effects.inlined(expr)
        self.read.update(ir.reads([expr]))
        return substitute(expr, self.slots)

    def _lets_in_use(self) -> dict[str, ir.Expr]:
        for name, value in reversed(self.lets.items()):
            if name in self.read:
                self.read.update(ir.reads([value]))
        return {name: value for name, value in self.lets.items() if name in self.read}

    # Inputs, outputs and the reference

    def _inputs(self) -> list[InputDraft]:
        drafts = [input_draft(argument) for argument in self.inputs]
        for draft in drafts:
            draft.values = dict.fromkeys(self.main.effects.values.get(draft.name, ()))
            draft.cpu_scalar = any(draft.name in recipe.cpu_scalars for recipe in self.recipes)
            draft.verbatim = self.facts.get("inputs", {}).get(draft.name, {})
        return drafts

    def _outputs(self) -> list[OutputDraft]:
        if self.writes_buffers:
            self.notes.append("the table gives no shape for its out= tensors, so they are inputs that it writes")
            pairs = zip(self.outputs, self.schema.targets, strict=True)
            return [OutputDraft(name=name, tensor=target.name) for name, target in pairs]
        if self.main.has_own_inplace_kernel:
            return [OutputDraft(name=self.outputs[0], tensor=like_first_tensor(self.inputs))]
        outputs: list[OutputDraft] = []
        for name in self.outputs:
            outputs.append(self._output(name, outputs))
        return outputs

    def _output(self, name: str, earlier: Sequence[OutputDraft]) -> OutputDraft:
        position = len(earlier)
        guess = like_first_tensor(self.inputs)
        shape = self._in_overload(self.main, result_shape(self.main, position) or guess.shape)
        dtype = self._in_overload(self.main, self.dtypes[position] or guess.dtype)
        output = OutputDraft(name=name, tensor=with_likeness(NewTensor(shape, dtype), earlier))
        if self.dtypes[position] is None:
            self.notes.append(f"the table gives no dtype for `{name}`; see the TODO")
            output.todo = "TODO: the table takes any dtype; state the usual one"
        return output

    def _reference(self) -> str:
        """`aten` where ATen has this very overload, or else Python that calls the nearest one, if there is any."""
        if not self.main.entry.aten or self.writes_buffers:
            return ""
        arguments = [argument.name for argument in self.inputs]
        if self.counterpart is not None:
            if self.main.kind is FormKind.FUNCTIONAL and self.counterpart.overload == self.name:
                return "aten"
            return self._call_of(self.counterpart, arguments)
        if self.main.kind is FormKind.INPLACE and (
            callee := aten.on_cpu(self.schema.name, self.main.kind, self.inputs)
        ):
            first, *rest = arguments
            return self._call_of(callee, [f"{first}.clone()", *rest])
        if self.main.kind is FormKind.OUT and aten.on_cpu(self.schema.op, self.main.kind, self.inputs):
            return "aten"
        return ""

    def _call_of(self, callee: Schema, arguments: Sequence[str]) -> str:
        pairs = zip(callee.arguments, arguments, strict=True)
        listed = ", ".join(f"{param.name}={value}" if param.keyword else value for param, value in pairs)
        return f"{', '.join(self.outputs)} = torch.ops.aten.{callee.full_name}({listed})"

    # Forms

    def _form(self, recipe: Recipe) -> FormDraft:
        entry = recipe.entry
        kind = FormKind.FUNCTIONAL if self.writes_buffers else recipe.kind
        op_api = BackendDraft(
            steps=self._steps(recipe),
            fallback=FallbackDraft() if entry.acl_op else None,
            internal_formats=entry.internal_formats,
        )
        return FormDraft(
            kind=kind,
            overload=entry.schema.overload,
            target_dtype=None if kind is FormKind.FUNCTIONAL else self._target_dtype(recipe),
            checks=self._checks(recipe),
            op_api=op_api,
            acl_op=BackendDraft(steps=None) if entry.acl_op else None,
            versions=(entry.releases.first, entry.releases.last),
            exposed=entry.exposed,
        )

    def _checks(self, recipe: Recipe) -> list[CheckDraft]:
        checks: dict[ir.Expr, CheckDraft] = {}
        for check in recipe.effects.checks:
            test = self._in_overload(recipe, check.test)
            parts = [part if isinstance(part, str) else self._in_overload(recipe, part) for part in check.message]
            checks.setdefault(test, CheckDraft(test, tuple(parts)))
        return list(checks.values())

    def _steps(self, recipe: Recipe) -> ir.Block:
        block = steps.launches(recipe)
        if recipe.kind is not FormKind.FUNCTIONAL and (self.writes_buffers or not self._follows_dtype_rules(recipe)):
            block = steps.dtype_requirements(recipe) + block

        def renamed(node: ir.Node) -> ir.Node:
            return self._in_overload(recipe, node) if isinstance(node, ir.Var) else node

        return ir.rewrite(block, renamed)

    def _target_dtype(self, recipe: Recipe) -> TargetDtype | None:
        if not self._follows_dtype_rules(recipe):
            return TargetDtype.ANY
        if recipe.through_out and self._plain_dtypes() != [self._dtype_of_first_input()]:
            return TargetDtype.SAME
        return None

    def _follows_dtype_rules(self, recipe: Recipe) -> bool:
        """Whether the vendor holds each tensor that the entry writes to the dtype that the overload's rule gives."""
        wanted = self._plain_dtypes()
        if recipe.has_own_inplace_kernel:
            return wanted in ([None], [self._dtype_of_first_input()])
        given = [_inlined(recipe, result.dtype) for result in recipe.results]
        return recipe.entry.structured or (None not in given and given == wanted)

    def _plain_dtypes(self) -> list[ir.Expr | None]:
        return [_inlined(self.main, dtype) for dtype in self.dtypes]

    def _dtype_of_first_input(self) -> ir.Expr:
        return rule("x.dtype", x=self.inputs[0].var)


def _inlined(recipe: Recipe, expr: ir.Expr | None) -> ir.Expr | None:
    return None if expr is None else recipe.effects.inlined(expr)
