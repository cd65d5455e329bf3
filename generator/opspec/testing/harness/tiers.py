"""Each tier for one form: draws its cases and checks them. The generated tests call `run_here`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence

from ...runtime.backports import assert_never
from ...runtime.contracts.errors import SpecError
from ...target.env import Env
from ...target.socs import REPRESENTATIVE, Soc
from ..cases.case import Case
from ..cases.environments import environments, with_each_option_switched
from .common import devices
from .common.form import FormUnderTest
from .compiled import tier as compiled_tier
from .cpu import tier as cpu_tier
from .device import tier as device_tier
from .results import Outcome, Problem, ProblemKind, Result, SetUpError, Tier, Watch, no_values, unvaried
from .static import reach, unusable


def unwatched(key: str) -> contextlib.nullcontext[None]:
    return contextlib.nullcontext()


def environments_on(form: FormUnderTest, socs: Iterable[Soc]) -> list[Env]:
    return [env for soc in socs for env in environments(form.contract, soc)]


def draw(form: FormUnderTest, among: Sequence[Env], result: Result) -> list[Case]:
    """The cases. There are none if the spec contradicts itself, which the result then says."""
    first, last = form.contract.versions
    if not first <= Env().torch <= last:
        result.skipped = "this release of torch does not have it"
        return []
    try:
        return form.cases(among)
    except (SpecError, ValueError) as error:
        result.failures.append(Problem(ProblemKind.SPEC, f"{form.name}: {str(error).removeprefix(f'{form.name}: ')}"))
        return []


def on_cpu(forms: Sequence[FormUnderTest], socs: Sequence[Soc], watch: Watch = unwatched) -> list[Result]:
    """The CPU tier for forms of one op."""
    results = []
    drawn: dict[FormUnderTest, list[Case]] = {}
    for form in forms:
        result = Result(form.spec, form.name)
        results.append(result)
        drawn[form] = draw(form, environments_on(form, socs), result)
        if not result.failures and not result.skipped:
            cpu_tier.check(form, drawn[form], result, watch)
    # That no case reaches some code means something only if every form was drawn for every family.
    complete = len(forms) == len(forms[0].coverage.contracts) and {*socs} >= {*REPRESENTATIVE.values()}
    if complete and not any(result.failures for result in results):
        for form, result in zip(forms, results, strict=True):
            for problem in reach.never_working(form, drawn[form]):
                result.add_gap(problem)
            for problem in unusable.problems(form, drawn[form], environments_on(form, socs)):
                (result.add_gap if problem.rule is ProblemKind.NO_VALUES else result.failures.append)(problem)
        results[0].warnings += reach.unreached(forms[0], [case for cases in drawn.values() for case in cases])
    return results


def on_compiler(form: FormUnderTest, socs: Sequence[Soc], hardware: devices.Hardware | None) -> Result:
    """Tracing does not depend on the SoC, so without a device the first SoC for which a case runs will do."""
    first, *others = [hardware.env.soc] if hardware else sorted(socs, key=lambda soc: (soc != Env().soc, -soc))
    result = Result(form.spec, form.name, hardware.env.family if hardware else "")
    env = hardware.env if hardware else Env(first)
    usual = environments(form.contract, first)  # as the other tiers draw them
    cases = [case for case in draw(form, usual if env in usual else [env], result) if case.env == env]
    if not result.failures and not result.skipped:
        try:
            compiled_tier.check(form, cases, result, hardware)
        except SetUpError as error:
            result.skipped = str(error)
    return on_compiler(form, others, hardware) if result.skipped and others else result


def on_hardware(form: FormUnderTest, hardware: devices.Hardware, watch: Watch = unwatched) -> Result:
    """The device tier in the one environment that the device has, with each option that the op reads on and off."""
    result = Result(form.spec, form.name, hardware.env.family)
    envs = [hardware.env, *with_each_option_switched(hardware.env, form.contract.options)]
    cases = draw(form, envs, result)
    for env in envs:
        device_tier.check(form, [case for case in cases if case.env == env], result, hardware, watch)
    return result


def run_here(tier: Tier, form: FormUnderTest) -> Result:
    """One tier in this process, on the device that the process has."""
    socs = list(REPRESENTATIVE.values())
    match tier:
        case Tier.CPU:
            return on_cpu([form], socs)[0]
        case Tier.COMPILE:
            return on_compiler(form, socs, devices.current())
        case Tier.DEVICE:
            return _on_current_device(form)
        case Tier.VERIFY:
            raise ValueError("verifying takes many processes; run `opspec verify`")
        case _:
            assert_never(tier)


def _on_current_device(form: FormUnderTest) -> Result:
    hardware = devices.current()
    if hardware is None:
        return Result(form.spec, form.name, skipped="there is no NPU; run `opspec test`, or `opspec sim -- pytest`")
    result = on_hardware(form, hardware)
    for problem in unvaried([result]):
        result.add_gap(problem)
    if result.uncompared and not result.failures:
        result.add_gap(no_values(form.name, result.uncompared, result.obstacles))
    judged = (Outcome.MATCHED_VALUES, Outcome.MATCHED_MODELS, Outcome.SHAPES_ONLY, Outcome.REPEATED)
    if not result.skipped and not result.has_any(*judged):
        result.skipped = f"no generated code runs on this device: {result.refusal}"
    return result
