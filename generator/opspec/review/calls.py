"""What a contract says of one call, in words."""

from __future__ import annotations

from collections.abc import Sequence

from opspec.analysis.table import TARGETS
from opspec.emit.docs.markdown import one_line
from opspec.emit.python.loading import Contracts
from opspec.errors import UserError
from opspec.runtime.contracts.calls import format_call, parse_call
from opspec.runtime.contracts.contract import Contract
from opspec.runtime.contracts.errors import (
    CheckError,
    ContractError,
    DomainError,
    KernelError,
    RouteError,
    SpecError,
    WorkError,
)
from opspec.runtime.contracts.plan import Plan, PlannedLaunch
from opspec.runtime.contracts.signature import Argument, OutputList, OutputNumber, Result
from opspec.runtime.contracts.tensor import Tensor
from opspec.runtime.contracts.unpredicted import PlanEnds, is_predicted
from opspec.spec.model.op import Op
from opspec.target.env import Env

_CAUSES = {
    CheckError: "a check fails",
    DomainError: "outside the domain",
    RouteError: "no route",
    KernelError: "the kernel refuses",
}


class OverLimit(ContractError):
    """The rules ask for too much work."""


def plan(contract: Contract, env: Env, args: Sequence[Argument]) -> Plan:
    try:
        planned = contract.plan(env, *args)
        if planned.error and isinstance(planned.error.__context__, PlanEnds):
            # The call has passed its checks, but its outputs come from steps that cannot be followed here.
            return contract.plan_steps(env, args)
        return planned
    except WorkError as error:
        return Plan(error=OverLimit(str(error)))
    except SpecError as error:
        return Plan(error=ContractError(f"the spec contradicts itself: {error}"))


def env_text(env: Env) -> str:
    """The SoC, and whatever else is not as usual."""
    words = [env.soc.name]
    if env.jit:
        words.append("JIT on")
    if env.missing:
        words.append(f"without {', '.join(sorted(env.missing))}")
    if env.cann != Env.cann:
        words.append(f"CANN {env.cann}")
    for name in sorted(env.options ^ Env.options):
        words.append(f"options.{name} {'on' if name in env.options else 'off'}")
    if env.torch != Env().torch:
        words.append("torch {}.{}".format(*env.torch))
    return ", ".join(words)


def error_text(error: ContractError) -> str:
    return str(error).removeprefix("the call is outside the op's domain: ")


def cause(error: ContractError) -> str:
    return _CAUSES.get(type(error), "error")


def output_text(name: str, result: Result) -> str:
    return f"{name} = {_result(result)}"


def _result(result: Result) -> str:
    if result is None:
        return "None"
    if isinstance(result, OutputNumber):
        return "a number that only the device knows" if result.value is None else repr(result.value)
    if isinstance(result, OutputList):
        return f"[{', '.join(map(_result, result.items))}]"
    sizes = [str(size) for size in result.shape]
    for axis in result.open_axes:
        sizes[axis] = f"up to {sizes[axis]}" if result.is_bounded else "?"
    text = f"{result.dtype}[{', '.join(sizes)}]"
    if result.strides is not None:
        text += f" with strides {list(result.strides)}"
    return text if result.written else f"{text} (unwritten)"


def route_text(planned: Plan) -> str:
    assert planned.route is not None
    target = TARGETS[planned.route]
    if planned.handed_to_aten:
        return f"{target}, then ATen's own kernel"
    return f"{target} (hand-written)" if planned.hand_written else target


def _argument(value: Argument) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_argument, value))}]"
    if not isinstance(value, Tensor):
        return repr(value)
    text = f"{value.wrapped or value.dtype}{list(value.shape)}"
    if (
        value.given_strides is not None
        and is_predicted(*value.given_strides, *value.shape)
        and not value.is_contiguous()
    ):
        text += f" with strides {list(value.given_strides)}"
    if value.format != "ND":
        text += f" {value.format}"
    content = value.label if value.value is None or callable(value.value) else _argument(value.value)
    return f"{content}: {text}" if content else text


def launch_text(launch: PlannedLaunch) -> str:
    args = []
    for name, value in launch.args.items():
        # A tensor's label is shown anyway, so its slot's name need not repeat it.
        is_namesake = isinstance(value, Tensor) and value.value is None and value.label == name
        args.append(_argument(value) if is_namesake else f"{name}={_argument(value)}")
    if launch.workspace is not None:
        args.append(f"workspace={_argument(launch.workspace)}")
    return f"{launch.kernel.name}({', '.join(args)})"


def _bind(contracts: Contracts, op: Op, forms: Sequence[str], text: str) -> tuple[Contract, list[Argument]]:
    """The first of the forms that can take the call."""
    refusals = []
    for form in forms:
        contract = contracts.contract(op.name, form)
        try:
            return contract, parse_call(contract, text)
        except ValueError as error:
            refusals.append(str(error))
    schemas = "; ".join(contracts.contract(op.name, form).schema for form in forms)
    raise UserError("--call: " + "; ".join(dict.fromkeys(refusals)), f"the signature is {schemas}")


def _unknowns(planned: Plan, env: Env) -> list[str]:
    kernels = [launch.kernel for launch in planned.launches]
    doubted = [kernel.name for kernel in kernels if kernel.socs is None or env.family in kernel.unknown_socs]
    found = [f"what follows, since {planned.unknown_after}"] if planned.unknown_after else []
    return found + [f"whether {name} runs on {env.soc.name}" for name in dict.fromkeys(doubted)]


def answer(contracts: Contracts, op: Op, forms: Sequence[str], text: str, env: Env) -> tuple[str, bool]:
    """The account of the call, and whether the call works."""
    contract, args = _bind(contracts, op, forms, text)
    planned = plan(contract, env, args)
    rows = {
        "call": [f"{contract.name}({format_call(contract, args)})"],
        "on": [env_text(env)],
        "outputs": list(map(output_text, contract.output_names, planned.outputs)),
        "route": [f"{route_text(planned)}: {planned.why}"] if planned.route else [],
        "launches": list(map(launch_text, planned.launches)),
        "aten": planned.aten_calls,
        "waits": [f"for {what}" for what in planned.waits],
        "random": ["a generator advances"] if planned.draws_random else [],
        "unknown": _unknowns(planned, env),
        "warnings": planned.warnings,
    }
    if error := planned.error:
        rows["error"] = [f"{cause(error)}: {error_text(error)}" if type(error) in _CAUSES else error_text(error)]
    lines = []
    for label, texts in rows.items():
        for position, line in enumerate(texts):
            heading = f"{label}:" if position == 0 else ""
            lines.append(f"{heading:10}{one_line(line)}")
    return "\n".join(lines), planned.error is None
