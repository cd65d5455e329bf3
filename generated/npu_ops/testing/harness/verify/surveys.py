"""Which calls `opspec verify` adds to the spec's own cases, and in which environments."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ....runtime.contracts.calls import Sample, samples
from ....target.env import Env
from ....target.options import OPTIONS
from ....target.socs import FAMILY_OF, Soc
from ...cases import variations
from ...cases.case import Case, is_small
from ...cases.changes import Args, reaches_device
from ...cases.constants import numbers_of
from ...cases.edges import MAX_CHUNK, length_variations
from ...cases.environments import hideable, last_before, with_each_option_switched
from ...cases.picks import redraw
from ...cases.variations import Alteration, Variation, change_of
from ..common.form import FormUnderTest
from ..results import Result
from .arguments import takes_numbers_as_tensors

# A release older than any that reports its version, and then those that op-plugin compares with (OpUtils.cpp).
CANN_VERSIONS = ("8.0.0", "8.1.RC1", "8.2.RC1", "8.3.RC1", "8.5.0", "8.5.1", "9.0.0", "9.1.0", "9.2.0")
# The first two of these in a run get every variation, and the others a share.
_FAMILIES_BY_USE = ("A2", "Ascend950", "A3", "Ascend310P", "Ascend910A", "Ascend310B")
_SHARES = 6
_SEEDS = 2


def extend(
    form: FormUnderTest, soc: Soc, cases: list[Case], socs: Sequence[Soc], *, from_accepted: bool = False
) -> list[Case]:
    """The spec's cases for one of the run's SoCs, and those that owe nothing to the spec.

    With `from_accepted`, it varies calls that the kernels take, where there are any.
    """
    contract, usual = form.contract, Env(soc)
    priority = sorted(socs, key=lambda other: _FAMILIES_BY_USE.index(FAMILY_OF[other])).index(soc)
    is_leading = priority < 2
    added: list[Case] = []

    for env in (usual, replace(usual, jit=True)):
        generated = [case for case in cases if case.env == env and _is_generated(form, case)]
        # JIT changes nothing for an op that has one backend, and little but the backend for the others.
        if env.jit and (priority > 0 or contract.acl_op is None or contract.op_api is None):
            continue
        generated = [case for case in generated if is_small(case.args)]
        if from_accepted:
            generated = [case for case in generated if form.plan(case).error is None] or generated
        seeds = unlike([case for case in generated if not case.is_empty] or generated, _SEEDS)
        varied = variations.vary(
            contract,
            env,
            [variations.plain(contract, case) for case in seeds],
            takes_numbers=takes_numbers_as_tensors(contract),
        )
        varied += _with_longer_lists(form, seeds[:1])
        added += varied if is_leading else varied[priority % _SHARES :: _SHARES]

    valid = [case for case in cases if case.env == usual and case.valid and is_small(case.args)]
    launched = [(case, {launch.kernel.name for launch in form.plan(case).launches}) for case in valid]
    for env in _other_environments(form, usual):
        # A gate often guards one mode, or one check.
        many = is_leading and env.cann != usual.cann
        chosen = (
            [case for case in cases if case.env == usual and is_small(case.args)]
            if many
            else unlike(valid, 4 if is_leading else 2)
        )
        # Hiding a kernel shows most in a call that would launch it.
        needing = [case for case, kernels in launched if kernels & env.missing]
        if not any(case in chosen for case in needing):
            chosen += unlike(needing, 1)
        added += _moved(form, chosen, env)
    if priority == 0:
        unread = OPTIONS.keys() - {*contract.options, "capturing"}  # The device tier captures every op.
        for env in with_each_option_switched(usual, unread):
            added += _moved(form, unlike(valid, 4), env)
    return cases + added


def without_probed_kernels(
    form: FormUnderTest, runs: Sequence[tuple[list[Case], Result]], launched: frozenset[str]
) -> list[Case]:
    """Calls with each kernel hidden that the vendor's op looked for, and that the spec does not know.

    A kernel that ran needs no hiding: if it ran on one side only, that is a difference already.
    """
    known = hideable(form.contract) | launched
    probed: dict[Env, set[str]] = {}
    drawn: dict[Env, list[Case]] = {}
    for cases, result in runs:
        env = cases[0].env
        probed.setdefault(env, set()).update(result.probed - known)
        drawn.setdefault(env, []).extend(case for case in cases if case.valid and change_of(case) is Alteration.NONE)
    added: list[Case] = []
    for env, kernels in probed.items():
        for kernel in sorted(kernels):
            added += _moved(form, unlike(drawn[env], 8), replace(env, missing=env.missing | {kernel}))
    return added


def _other_environments(form: FormUnderTest, usual: Env) -> Iterator[Env]:
    # A gate that the spec lacks shows at one end. One at the wrong release shows there, or at the release before.
    versions = {CANN_VERSIONS[0], CANN_VERSIONS[-1], *form.contract.cann_gates}
    for gate in form.contract.cann_gates:
        versions.update(last_before(gate, CANN_VERSIONS))
    yield from (replace(usual, cann=version) for version in sorted(versions - {usual.cann}))

    kernels = hideable(form.contract)
    hidden = [frozenset([name]) for name in sorted(kernels)] + [kernels - {name} for name in sorted(kernels)]
    yield from (replace(usual, missing=missing) for missing in dict.fromkeys(hidden) if missing)


def _with_longer_lists(form: FormUnderTest, seeds: Sequence[Case]) -> list[Variation]:
    """The vendor may cut the lists at one of the spec's numbers, beside one, or where the spec does not cut at all."""
    contract = form.contract
    limits = [*numbers_of(contract), MAX_CHUNK]
    drawn = (redraw(contract, seed.env, choices) for seed in seeds for choices in length_variations(seed, limits))
    return [
        variations.variation(contract, case.env, variations.plain(contract, case), Alteration.OPERAND)
        for case in drawn
        if case
    ]


def _moved(form: FormUnderTest, cases: Iterable[Case], env: Env) -> list[Case]:
    return [variations.variation(form.contract, env, case.args, Alteration.NONE) for case in cases]


def _is_generated(form: FormUnderTest, case: Case) -> bool:
    """Whether the call reaches a launch of the spec's own, or at least returns from its steps."""
    plan = form.plan(case)
    on_device = reaches_device(form.contract, case.args)
    return case.valid and on_device and not plan.hand_written and (plan.error is None or bool(plan.launches))


def unlike(cases: Sequence[Case], count: int) -> list[Case]:
    """Cases that differ most from one another, starting with the one that has most tensors and distinct sizes."""

    def richness(case: Case) -> tuple[int, bool, int, int]:
        tensors = [tensor for tensor in case.tensors if not tensor.is_cpu_scalar and tensor.numel()]
        sizes = {size for tensor in tensors for size in tensor.shape if size > 1}
        inner = {size for tensor in tensors for size in tensor.shape[:-1]}
        has_own_last_size = any(size not in inner for tensor in tensors[:1] for size in tensor.shape[-1:])
        breadth = min(len(tensors), case.breadth)
        return breadth, has_own_last_size, -len({tensor.dtype for tensor in tensors}), min(len(sizes), 4)

    features = {case: _features(case.args) for case in sorted(cases, key=richness, reverse=True)}
    chosen = list(features)[:1]
    seen = {feature for case in chosen for feature in features[case]}
    while len(chosen) < count and features:
        best = max(features, key=lambda case: len(features[case] - seen))
        if features[best] <= seen:
            break
        chosen.append(best)
        seen |= features[best]
    return chosen


def _features(args: Args) -> set[tuple[int, object]]:
    """What each argument is like, by position. The dtype and rank of the first tensor have the position -1."""

    def feature(value: object) -> object:
        if isinstance(value, Sample):
            return "cpu" if value.is_cpu_scalar else "tensor"
        if isinstance(value, tuple) and samples([value]):
            return frozenset(map(feature, value))
        return tuple(map(feature, value)) if isinstance(value, tuple) else value

    features = {(position, feature(value)) for position, value in enumerate(args) if not isinstance(value, float)}
    return features | {(-1, (tensor.dtype, tensor.ndim)) for tensor in samples(args)[:1]}
