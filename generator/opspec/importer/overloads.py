"""Joins an op's functional, out= and in-place forms into the fields of one overload."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opspec.importer import aten
from opspec.importer.forms import Form, Launch, slot
from opspec.importer.layout import Remark, Value
from opspec.importer.signatures import Argument, input_fields, output_names
from opspec.importer.table import Versions
from opspec.importer.terms import Untranslatable, names_in, rule, substitute
from opspec.importer.vocabulary import data

KINDS = ("functional", "out", "inplace")


@dataclass
class Overload:
    name: str  # empty for the default
    forms: dict[str, Form]  # by kind
    outputs: list[str] = field(default_factory=list)
    fields: dict[str, Value] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    todo: list[str] = field(default_factory=list)  # comments for the top of the spec


def group(forms: Sequence[Form]) -> list[Overload]:
    """The overloads of one op."""
    if len({form.entry.aten for form in forms}) > 1:
        raise Untranslatable("the op has entries in both the `official` and the `custom` section, and a spec is in one")
    groups: list[dict[str, Form]] = []
    for form in sorted(forms, key=lambda form: KINDS.index(form.kind)):
        home = next((members for members in groups if _belongs(form, members)), None)
        if home is None:
            groups.append(home := {})
        home[form.kind] = form
    overloads: list[Overload] = []
    for members in groups:
        overloads.append(_Builder(members, {overload.name for overload in overloads}).overload)
    return overloads


def _inlined(form: Form, tree: ast.expr) -> ast.expr:
    for name, value in reversed(form.effects.let.items()):
        tree = substitute(tree, {name: value})
    return tree


def _plain(form: Form, tree: ast.expr | None) -> str | None:
    return ast.unparse(_inlined(form, tree)) if tree else None


def _belongs(form: Form, members: Mapping[str, Form]) -> bool:
    first = next(iter(members.values()))
    ours, theirs = form.entry.schema, first.entry.schema
    if form.kind in members or ours.inputs != theirs.inputs or len(ours.returns) != len(theirs.returns):
        return False
    if form.effects.values != first.effects.values or _is_buffer_op(first):
        return False
    pairs = zip(form.results, first.results, strict=False)
    return all(not a.shape or not b.shape or _plain(form, a.shape) == _plain(first, b.shape) for a, b in pairs)


def _facts(form: Form) -> dict[str, Any]:
    """What is known of the op, and the table does not say."""
    facts: dict[str, Any] = data("known_ops").get(form.entry.schema.full_name, {})
    return facts if form.entry.aten != facts.get("custom", False) else {}


def _known(form: Form, position: int, key: str) -> ast.expr | None:
    """ATen's own rule for an out= tensor."""
    outputs = _facts(form).get("outputs", {})
    template = outputs.get(form.results[position].name, {}).get(key) if form.results else None
    return rule(template) if template else None


def _reads_results(tree: ast.expr) -> bool:
    return any(name.startswith("_out") for name in names_in(tree))


def _is_buffer_op(form: Form) -> bool:
    """Whether nothing says what shape an out= tensor has, so that it is an input which the op writes to."""
    shapes = [result.shape or _known(form, position, "shape") for position, result in enumerate(form.results)]
    return form.kind == "out" and not all(shapes)


class _Builder:
    def __init__(self, forms: dict[str, Form], taken: set[str]) -> None:
        self.forms = forms
        self.main = main = next(iter(forms.values()))
        schema = main.entry.schema
        self.buffers = _is_buffer_op(main)
        self.inputs: Sequence[Argument] = schema.arguments if self.buffers else schema.inputs
        on_cpu = main.entry.aten and not self.buffers
        self.counterpart = aten.on_cpu(schema.op, "functional", self.inputs) if on_cpu else None

        name = schema.overload
        if main.kind != "functional" and not self.buffers:
            name = self.counterpart.overload if self.counterpart else name if main.kind == "inplace" else ""
        while name in taken:
            name = f"{name}_{main.kind}".lstrip("_")
        self.overload = Overload(name, forms, output_names(self._wanted_names(), self.inputs))
        written = [target.name for target in schema.targets] if self.buffers else self.overload.outputs
        self.slots: dict[str, ast.expr] = {slot(position): ast.Name(name) for position, name in enumerate(written)}

        self.let: dict[str, ast.expr] = {}
        self.sharing = [form for form in forms.values() if self._adopt(form.effects.let)]
        self.used: set[str] = set()
        self.dtypes = [self._dtype(position) for position in range(len(written))] if not self.buffers else []
        self.overload.fields = self._fields()

    def _wanted_names(self) -> list[str]:
        schema = self.main.entry.schema
        if "out" in self.forms:
            return [target.name for target in self.forms["out"].entry.schema.targets]
        if all(result.name for result in schema.returns):
            return [result.name for result in schema.returns]
        return [result.name for result in self.main.results] or [""]

    def _adopt(self, let: Mapping[str, ast.expr]) -> bool:
        """Shares a form's named values, unless another form means something else by one of the names."""
        taken = set(self.overload.outputs)
        if any(name in taken or ast.dump(self.let.get(name, value)) != ast.dump(value) for name, value in let.items()):
            return False
        self.let |= let
        return True

    def _text(self, form: Form, tree: ast.expr, slots: Mapping[str, ast.expr] | None = None) -> str:
        tree = tree if form in self.sharing else _inlined(form, tree)
        self.used |= names_in(tree)
        return ast.unparse(substitute(tree, slots or self.slots))

    def _fields(self) -> dict[str, Value]:
        main, schema = self.main, self.main.entry.schema
        own = self._variant_keys(main)
        body: dict[str, Value] = {"checks": own["checks"], "outputs": self._outputs()}
        if schema.returns and [result.name for result in schema.returns] == self.overload.outputs:
            body["named_outputs"] = "true"
        body |= {"op_api": own["op_api"], "acl_op": own["acl_op"], "reference": self._reference()}
        body["prepare"] = _facts(main).get("prepare", "")
        if not self.buffers:
            body["functional"] = "" if main.kind == "functional" else "false"
            body |= {kind: self._variant(self.forms[kind], own) for kind in KINDS[1:] if kind in self.forms}

        for name, value in reversed(self.let.items()):
            self.used |= names_in(value) if name in self.used else set()
        extra: dict[str, dict[str, Value]] = {name: {"values": list(v)} for name, v in main.effects.values.items()}
        for name in dict.fromkeys(name for form in self.forms.values() for name in form.cpu_scalars):
            extra[name] = {"cpu_scalar": "true"}
        for name, domain in _facts(main).get("inputs", {}).items():
            extra[name] = extra.get(name, {}) | domain
        fields: dict[str, Value] = {
            "exposed": own["exposed"],
            "versions": own["versions"],
            **input_fields(self.inputs, extra),
            "where": _facts(main).get("where", []),
            "examples": _facts(main).get("examples", []),
            "let": {name: ast.unparse(value) for name, value in self.let.items() if name in self.used},
            **body,
        }
        return {key: value for key, value in fields.items() if value}

    def _dtype(self, position: int) -> ast.expr | None:
        main = self.main
        given = main.results[position].dtype if main.results else None
        return given if given and not _reads_results(given) else _known(main, position, "dtype")

    def _outputs(self) -> dict[str, Value]:
        main, names = self.main, self.overload.outputs
        if self.buffers:
            self.overload.notes.append(
                "the table gives no shape for its out= tensors, so they are inputs that it writes"
            )
            return {name: {"alias": self._text(main, ast.Name(slot(i)))} for i, name in enumerate(names)}
        if main.kind == "inplace" and not main.through_out:
            return {names[0]: {"like": self.inputs[0].name}}
        outputs: dict[str, Value] = {}
        seen: dict[tuple[str, str], str] = {}
        first = next((argument.name for argument in self.inputs if argument.type == "Tensor"), None)
        for position, name in enumerate(names):
            tree = main.results[position].shape or _known(main, position, "shape")
            shape = self._text(main, tree) if tree else f"{first}.shape"
            known = self.dtypes[position]
            dtype = self._text(main, known) if known else f"{first}.dtype" if first else "float32"
            source = shape.removesuffix(".shape")
            fields: dict[str, Value] = {"shape": shape, "dtype": dtype}
            if source.isidentifier() and dtype == f"{source}.dtype":
                fields = {"like": source}
            elif (shape, dtype) in seen:
                fields = {"like": seen[shape, dtype]}
            elif earlier := next((other for (its, _), other in seen.items() if its == shape), None):
                fields = fields if source.isidentifier() else {"like": earlier, "dtype": dtype}
            seen.setdefault((shape, dtype), name)
            outputs[name] = fields if known else Remark(fields, "TODO: the table takes any dtype; state the usual one")
            if not known:
                self.overload.notes.append(f"the table gives no dtype for `{name}`; see the TODO")
        return outputs

    def _reference(self) -> str:
        main, callee = self.main, self.counterpart
        if "reference" in _facts(main):
            return str(_facts(main)["reference"])
        if callee and main.kind == "functional" and callee.overload == self.overload.name:
            return "aten"
        arguments = [item.name for item in self.inputs]
        if not callee and main.kind == "inplace" and main.entry.aten:
            callee = aten.on_cpu(main.entry.schema.name, "inplace", self.inputs)
            arguments[0] += ".clone()"
        if not callee:
            only_out = main.kind == "out" and main.entry.aten and aten.on_cpu(main.entry.schema.op, "out", self.inputs)
            return "aten" if only_out and not self.buffers else ""
        pairs = zip(callee.arguments, arguments, strict=True)
        listed = ", ".join(f"{param.name}={value}" if param.keyword else value for param, value in pairs)
        return f"{', '.join(self.overload.outputs)} = torch.ops.aten.{callee.full_name}({listed})"

    def _variant_keys(self, form: Form) -> dict[str, Value]:
        """What a variant may replace."""
        checks: dict[str, Value] = {}
        for condition, pieces in form.effects.checks:
            message = "".join(
                piece.replace("{", "{{").replace("}", "}}")
                if isinstance(piece, str)
                else f"{{{self._text(form, piece)}}}"
                for piece in pieces
            )
            checks.setdefault(self._text(form, condition), message)
        op_api: dict[str, Value] = {}
        if form.entry.acl_op:
            op_api["fallback"] = "acl_op"
        if form.entry.internal_formats:
            op_api["internal_formats"] = "true"
        op_api["steps"] = "\n".join(self._steps(form))
        return {
            "checks": [{"require": condition, "message": message} for condition, message in checks.items()],
            "op_api": op_api,
            "acl_op": "hand_written" if form.entry.acl_op else "",
            "versions": form.entry.versions.written() if form.entry.versions != Versions() else [],
            "exposed": "true" if form.entry.exposed else "",
        }

    def _follows_rule(self, form: Form) -> bool:
        """Whether the vendor holds each tensor that this form writes to the dtype that the overload's rule gives."""
        wanted = [_plain(self.main, dtype) for dtype in self.dtypes]
        if form.kind == "inplace" and not form.through_out:
            return wanted in ([None], [f"{self.inputs[0].name}.dtype"])
        given = [_plain(form, result.dtype) for result in form.results]
        return form.entry.structured or (None not in given and given == wanted)

    def _steps(self, form: Form) -> Iterator[str]:
        if form.kind != "functional" and (self.buffers or not self._follows_rule(form)):
            for position, result in enumerate(form.results):
                if result.dtype:
                    test = self._text(form, rule("x.dtype == y", x=ast.Name(slot(position)), y=result.dtype))
                    yield f'require({test}, "{result.name} has the wrong dtype")'
        if form.identity:
            yield f"if is_integer({form.identity}.dtype):"
            yield from (f"    {self._text(form, ast.Name(slot(0)))}.copy_({form.identity})", "    return")
        *special, usual = form.launches
        for index, launch in enumerate(special):
            assert launch.when
            yield f"{'elif' if index else 'if'} {self._text(form, launch.when)}:"
            yield from (f"    {line}" for line in self._launch(form, launch))
        yield from ["else:"] if special else []
        yield from (f"    {line}" if special else line for line in self._launch(form, usual))

    def _launch(self, form: Form, launch: Launch) -> Iterator[str]:
        arguments = []
        for name, term in launch.arguments:
            value = self._text(form, term.rule)
            if term.c_type == "Scalar":
                yield f"{name}: Scalar = {value}"
                value = name
            elif term.c_type not in ("", "exact"):
                value = f"c_{term.c_type}({value})"
            arguments.append(value)
        yield f"{launch.kernel}({', '.join(arguments)})"

    def _variant(self, form: Form, shared: Mapping[str, Value]) -> Value:
        name = form.entry.schema.overload or "default"
        fields: dict[str, Value] = {}
        if not self._follows_rule(form):
            fields["dtype"] = "any"
        elif form.through_out and _plain(self.main, self.dtypes[0]) != f"{self.inputs[0].name}.dtype":
            fields["dtype"] = "same"
        nothing: dict[str, Value] = {
            "acl_op": "none",
            "exposed": "false",
            "versions": Versions().written(),
            "checks": [],
        }
        for key, value in self._variant_keys(form).items():
            if value != shared[key]:
                fields[key] = value or nothing[key]
        return {"overload": name, **fields} if fields else name
