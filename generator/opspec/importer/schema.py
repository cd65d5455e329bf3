"""Starts a spec from an ATen schema string."""

from dataclasses import replace

from opspec.diagnostics import Source
from opspec.errors import UserError
from opspec.importer.failure import Untranslatable
from opspec.importer.signatures import Schema, parse_schema
from opspec.importer.skeletons import input_draft, output_names, placeholder_output, skeleton_text
from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.check.project import Checked, check_sources
from opspec.spec.model.kernel import PARAM_TYPES
from opspec.spec.unparse.drafts import BackendDraft, FormDraft, OpDraft, OutputDraft, OverloadDraft

_PLACEHOLDER = "Todo"  # ends the name of a kernel that the user must still choose


def spec_from_schema(name: str, schema: str) -> str:
    """A skeleton that passes `check`. The schema may leave out the op's name."""
    try:
        parsed = parse_schema(name + schema.lstrip() if schema.lstrip().startswith("(") else schema)
        if name not in (parsed.name, parsed.op):
            raise Untranslatable(f"it is of `{parsed.name}`, not of `{name}`")
        return _skeleton(name, parsed)
    except Untranslatable as error:
        example = f"{name}(Tensor x, float eps=1e-5) -> Tensor"
        raise UserError(f"cannot use the schema: {error}", f"write one such as '{example}'") from None


def _skeleton(name: str, schema: Schema) -> str:
    """It launches the kernel that is named after the op, unless that one is known to take other arguments."""
    kernel = _kernel_named_after(schema)
    text, checked = _draft(name, schema, kernel, "TODO: name the kernel, and put the arguments in its order")
    known = checked.catalog.kernel(kernel)
    if known and (name not in checked.ops or checked.ops[name].kernels[kernel].mismatches):
        todo = f"TODO: name the kernel. CANN has {kernel}({', '.join(map(str, known.params))})"
        text, checked = _draft(name, schema, kernel + _PLACEHOLDER, todo)
    for finding in checked.findings:
        if finding.is_error:
            raise Untranslatable(finding.message)
    return text


def _kernel_named_after(schema: Schema) -> str:
    stem = "".join(word.capitalize() for word in schema.name.lstrip("_").removeprefix("npu_").split("_"))
    return f"aclnnInplace{stem}" if schema.kind is FormKind.INPLACE else f"aclnn{stem}"


def _draft(name: str, schema: Schema, kernel: str, todo: str) -> tuple[str, Checked]:
    text = skeleton_text(OpDraft(name=name, overloads=[_overload(name, schema, kernel, todo)]))
    return text, check_sources([Source(f"specs/{name}.yaml", text)])


def _kernels_take(argument: types.Type) -> bool:
    """Any other argument, such as an optional number or a generator, is left for the user to place."""
    if argument.optional:
        return argument.required in (types.TENSOR, types.TENSORS)
    return argument in PARAM_TYPES.values() and argument != types.FLOATS


def _overload(name: str, schema: Schema, kernel: str, todo: str) -> OverloadDraft:
    # Under its own name, `op_` is an op that mutates an input, and not a variant of `op`.
    kind = schema.kind if name == schema.op else FormKind.FUNCTIONAL
    inputs = schema.arguments if kind is FormKind.FUNCTIONAL else schema.inputs
    wanted = [result.name for result in schema.returns]
    if kind is FormKind.OUT:
        wanted = [target.name for target in schema.targets]
    mutated = {argument.alias: argument.name for argument in inputs if argument.alias}
    passed = [each.var for each in inputs if _kernels_take(each.type.rule_type)]
    outputs = []
    for output, result in zip(output_names(wanted, inputs), schema.returns, strict=True):
        if result.alias in mutated:
            declared = replace(result.type, annotated=True)
            outputs.append(OutputDraft(name=output, tensor=mutated[result.alias], type=declared))
            continue
        outputs.append(placeholder_output(output, inputs, result.type))
        if result.type.rule_type.holds_tensors and kind is not FormKind.INPLACE:
            passed.append(ir.Var(result.type.rule_type, output, result.type.rule_type))
    op_api = BackendDraft(steps=(ir.Launch(kernel, tuple(passed)),), todo=todo)
    return OverloadDraft(
        name=schema.overload if kind is FormKind.FUNCTIONAL else "",
        inputs=[input_draft(argument) for argument in inputs],
        outputs=outputs,
        named_outputs=schema.names_its_results,
        forms=[FormDraft(kind=kind, overload=schema.overload, op_api=op_api)],
    )
