"""The steps that do what the vendor's generator writes for an entry. They call the results by `slot`."""

from opspec.importer.recipes import KernelCall, Recipe, slot, tensor
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.types import Kind


def dtype_requirements(recipe: Recipe) -> ir.Block:
    """Holds each tensor that the entry writes to the dtype that the entry gives it."""
    block: list[ir.Statement] = []
    for position, result in enumerate(recipe.results):
        if result.dtype is not None:
            test = rule("x.dtype == wanted", x=slot(position), wanted=result.dtype)
            block.append(ir.Require(test, (f"{result.name} has the wrong dtype",)))
    return tuple(block)


def launches(recipe: Recipe) -> ir.Block:
    block = _launch(recipe.call)
    for name, call in reversed(list(recipe.scalar_calls.items())):
        block = (ir.If(rule("x.is_cpu_scalar", x=tensor(name)), _launch(call), block),)
    if recipe.identity is None:
        return block
    source = tensor(recipe.identity)
    copy = ir.Effect(rule("result.copy_(x)", result=slot(0), x=source))
    return (ir.If(rule("is_integer(x.dtype)", x=source), (copy, ir.Finish(())), ()), *block)


def _launch(call: KernelCall) -> ir.Block:
    block: list[ir.Statement] = []
    args = []
    for passed in call.arguments:
        value = passed.term.expr
        if passed.term.passed_as is Kind.SCALAR:
            # A rule has no call that makes a Scalar, but a name can have that type.
            block.append(ir.Assign(passed.name, types.SCALAR, value))
            value = ir.Var(types.SCALAR, passed.name, types.SCALAR)
        elif passed.term.passed_as is not None:
            value = rule(f"{passed.term.passed_as}(x)", x=value)
        args.append(value)
    return (*block, ir.Launch(call.kernel, tuple(args)))
