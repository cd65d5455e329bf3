"""Starts a spec from an ATen schema string."""

from collections.abc import Sequence

from opspec.diagnostics import Source
from opspec.errors import UserError
from opspec.importer.layout import Remark, Value, document
from opspec.importer.signatures import (
    Argument,
    Schema,
    input_fields,
    output_names,
    parse_schema,
    require_tensor_results,
)
from opspec.importer.terms import Untranslatable
from opspec.spec.check.project import check_sources

REFERENCE_HINT = "# TODO: add `reference:`, torch code that assigns the outputs. Until then only shapes are tested.\n"


def placeholder_output(inputs: Sequence[Argument]) -> Value:
    """An output rule that passes `check`, marked for the user to replace."""
    first = next((argument.name for argument in inputs if argument.type == "Tensor"), None)
    return Remark({"like": first} if first else {"shape": "[1]", "dtype": "float32"}, "TODO: state its shape and dtype")


def spec_from_schema(name: str, schema: str) -> str:
    """A skeleton that passes `check`. The schema may leave out the op's name."""
    try:
        parsed = parse_schema(name + schema.lstrip() if schema.lstrip().startswith("(") else schema)
        if name not in (parsed.name, parsed.op):
            raise Untranslatable(f"it is of `{parsed.name}`, not of `{name}`")
        require_tensor_results(parsed)
        text = _skeleton(name, parsed)
        if faults := [f for f in check_sources([Source(f"specs/{name}.yaml", text)]).findings if f.is_error]:
            raise Untranslatable(faults[0].message)
    except Untranslatable as error:
        example = f"{name}(Tensor x, float eps=1e-5) -> Tensor"
        raise UserError(f"cannot use the schema: {error}", f"write one such as '{example}'") from None
    return text


def _skeleton(name: str, schema: Schema) -> str:
    # Under its own name, `op_` is an op that mutates an input, and not a variant of `op`.
    kind = schema.kind if name == schema.op else "functional"
    inputs = schema.arguments if kind == "functional" else schema.inputs
    names = output_names([result.name for result in schema.targets or schema.returns], inputs)
    aliases = {argument.alias: argument.name for argument in inputs if argument.mutated}
    outputs: dict[str, Value] = {}
    written = []
    for output, result in zip(names, schema.returns, strict=True):
        if result.alias in aliases:
            outputs[output] = {"alias": aliases[result.alias]}
        else:
            outputs[output] = placeholder_output(inputs)
            written.append(output)
    kernel = "aclnn" + "".join(word.capitalize() for word in name.removeprefix("npu_").split("_"))
    # A kernel takes no optional number, so such an argument is left for the user to place.
    passed = [item.name for item in inputs if not item.term.optional or item.type.startswith("Tensor")]
    launch = f"{kernel}({', '.join(passed + written)})"
    body = input_fields(inputs, {}) | {"outputs": outputs}
    if schema.returns and all(result.name for result in schema.returns):
        body["named_outputs"] = "true"
    if kind != "functional":
        body |= {"functional": "false", kind: schema.overload or "default"}
    body["op_api"] = {"steps": Remark(launch, "TODO: name the kernel, and put the arguments in its order")}
    if kind == "functional" and schema.overload:
        body = {"overloads": {schema.overload: body}}
    return document({"op": name, **body}) + REFERENCE_HINT
