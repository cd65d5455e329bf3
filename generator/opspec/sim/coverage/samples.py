"""Runs one of PyTorch's OpInfo ops on its samples, on the CPU and on the device, and compares the two."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from opspec.sim import session
from opspec.sim.coverage.outcomes import Outcome, Verdict, cause_of
from opspec.sim.records import RecordedLaunch

_MOST_DRAWN = 600  # samples, of which an even spread is taken
# The absolute part is scaled by the largest expected value, since sums lose precision against their largest terms.
_TOLERANCES = {torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 4e-2}


@dataclass(frozen=True)
class Trial:
    dtype: torch.dtype
    backward: bool
    samples: int  # 0 for all


def name_of(info: Any) -> str:
    return ".".join(filter(None, (info.name, info.variant_test_name)))


def try_op(info: Any, trial: Trial) -> Outcome:
    name = name_of(info)
    verdicts = set()
    refusal: Outcome | None = None
    for sample in _samples(info, trial):
        outcome = _try_sample(info, sample, trial)
        if outcome is None:
            continue
        if outcome.verdict is Verdict.FAILED:
            return outcome
        if outcome.verdict is Verdict.NOT_IMPLEMENTED:
            refusal = refusal or outcome
        verdicts.add(outcome.verdict)
    if refusal and Verdict.RANDOM not in verdicts:
        return replace(refusal, verdict=Verdict.PARTLY_REFUSED) if Verdict.PASSED in verdicts else refusal
    ranked = (verdict for verdict in (Verdict.RANDOM, Verdict.PASSED) if verdict in verdicts)
    return Outcome(name, next(ranked, Verdict.NO_LAUNCH))


def _samples(info: Any, trial: Trial) -> Sequence[Any]:
    torch.default_generator.manual_seed(0)
    drawn = info.sample_inputs("cpu", trial.dtype, requires_grad=trial.backward, set_seed=False)
    samples = list(itertools.islice(drawn, _MOST_DRAWN if trial.samples else None))
    if not trial.samples or len(samples) <= trial.samples:
        return samples
    return [samples[index * len(samples) // trial.samples] for index in range(trial.samples)]


def _try_sample(info: Any, sample: Any, trial: Trial) -> Outcome | None:
    """None if the CPU cannot run the sample."""
    name = name_of(info)
    arguments = [sample.input, *sample.args], dict(sample.kwargs)

    def run(arguments: Any) -> Any:
        return _evaluate(info, sample, arguments, backward=trial.backward)

    try:
        expected = run(_placed(arguments, "cpu"))
    except Exception:
        return None
    launches: list[RecordedLaunch] = []

    def failed(verdict: Verdict, cause: str, message: str) -> Outcome:
        lines = [f"{trial.dtype}: {sample.summary()}", *message.splitlines()[:6], *map(str, launches[-4:])]
        return Outcome(name, verdict, cause, "\n".join(lines))

    try:
        given = _placed(arguments, "npu")
        with session.record(unique_addresses=False) as launches:
            actual = run(given)
        actual = tree_map(_to_cpu, actual)
    except Exception as error:
        verdict = Verdict.FAILED if launches else Verdict.NOT_IMPLEMENTED
        return failed(verdict, cause_of(str(error)), str(error))
    if not launches:
        return Outcome(name, Verdict.NO_LAUNCH)
    difference = _difference(actual, expected, trial.dtype)
    if difference is None:
        return Outcome(name, Verdict.PASSED)
    if _layout(actual) == _layout(expected):
        if info.has_nondeterministic_output or "empty" in info.name or _draws(lambda: run(_placed(arguments, "cpu"))):
            return Outcome(name, Verdict.RANDOM)
        if trial.dtype.itemsize < 4 and _matches_in_float32(actual, run, arguments, trial.dtype):
            return Outcome(name, Verdict.PASSED)
    kernels = " ".join(dict.fromkeys(launch.kernel for launch in launches))
    return failed(Verdict.FAILED, f"the results differ after {kernels}", difference)


def _evaluate(info: Any, sample: Any, arguments: Any, *, backward: bool) -> Any:
    args, kwargs = arguments
    result = info.op(*args, **kwargs)
    if not backward:
        return result
    # This takes away what the op leaves open, such as the signs of eigenvectors.
    outputs = _differentiable(sample.output_process_fn_grad(result))
    inputs = _differentiable(arguments)
    if not outputs or not inputs:
        return ()
    generator = torch.Generator().manual_seed(0)
    weights = [torch.randn(out.shape, generator=generator).half().to(out.dtype).to(out.device) for out in outputs]
    return torch.autograd.grad(outputs, inputs, weights, allow_unused=True)


def _differentiable(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor) and leaf.requires_grad]


def _placed(arguments: Any, device: str) -> Any:
    """A copy of the arguments for a call on the device. A view keeps its strides and the storage around it."""

    def place(leaf: Any) -> Any:
        if not isinstance(leaf, torch.Tensor):
            return device if isinstance(leaf, str | torch.device) and str(leaf) == "cpu" else leaf
        if leaf.layout != torch.strided or leaf.is_conj() or leaf.is_neg() or not leaf.numel():
            return leaf.detach().to(device, copy=True).requires_grad_(leaf.requires_grad)
        whole = leaf.detach().as_strided([leaf.untyped_storage().nbytes() // leaf.itemsize], [1], 0)
        if whole.numel() == leaf.numel() and leaf.is_contiguous():
            whole = leaf.detach()  # torch_npu remembers the shape that a storage was made with
        view = whole.to(device, copy=True).as_strided(leaf.shape, leaf.stride(), leaf.storage_offset())
        return view.requires_grad_(leaf.requires_grad)

    return tree_map(place, arguments, is_leaf=lambda node: isinstance(node, torch.Size))


def _to_cpu(leaf: Any) -> Any:
    return leaf.detach().cpu() if isinstance(leaf, torch.Tensor) else leaf


def _layout(value: Any) -> list[object]:
    return [(leaf.shape, leaf.dtype) if isinstance(leaf, torch.Tensor) else None for leaf in tree_leaves(value)]


def _difference(actual: Any, expected: Any, dtype: torch.dtype, *, check_dtype: bool = True) -> str | None:
    tolerance = _TOLERANCES.get(dtype, _TOLERANCES[torch.float32])
    ours, theirs = tree_leaves(actual), tree_leaves(expected)
    if len(ours) != len(theirs):
        return f"{len(ours)} results, where the CPU has {len(theirs)}"
    for index, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        rtol = atol = 0.0
        if isinstance(their, float | complex):
            rtol = atol = tolerance
        elif isinstance(their, torch.Tensor) and (their.is_floating_point() or their.is_complex()):
            sizes = their.detach().to_dense().to(torch.complex128).abs().nan_to_num(0, 0, 0)
            rtol, atol = tolerance, tolerance * max(0.1, float(sizes.max()) / 10 if sizes.numel() else 0)
        try:
            torch.testing.assert_close(our, their, rtol=rtol, atol=atol, equal_nan=True, check_dtype=check_dtype)
        except (AssertionError, TypeError) as error:
            return f"result {index}: {error}"
    return None


def _matches_in_float32(actual: Any, run: Callable[[Any], Any], arguments: Any, dtype: torch.dtype) -> bool:
    """The CPU rounds each step of some ops to 16 bits, so the device may be the nearer to the truth."""

    def widen(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor) and leaf.dtype == dtype:
            return leaf.detach().float().requires_grad_(leaf.requires_grad)
        return leaf

    try:
        expected = run(tree_map(widen, _placed(arguments, "cpu")))
    except Exception:
        return False
    return _difference(actual, expected, dtype, check_dtype=False) is None


class _DrawWatch(TorchDispatchMode):  # type: ignore[no-untyped-call]
    drew = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        before = torch.get_rng_state() if torch.Tag.nondeterministic_seeded in func.tags else None
        result = func(*args, **(kwargs or {}))
        if before is not None and not torch.equal(before, torch.get_rng_state()):
            self.drew = True
        return result


def _draws(call: Callable[[], object]) -> bool:
    """Whether the call takes numbers from the CPU's default generator."""
    watch = _DrawWatch()  # type: ignore[no-untyped-call]
    with watch:
        call()
    return watch.drew
