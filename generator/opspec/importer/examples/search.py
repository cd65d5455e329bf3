"""Mends a call check by check: what a failing check compared says which part to change, and to what."""

import contextlib
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from types import ModuleType

from opspec.importer.examples.parts import (
    FIRST_SIZE,
    Kind,
    Part,
    UsualDtypes,
    first_call,
    first_value,
    parts_of,
    with_last_axis,
)
from opspec.importer.examples.watching import Args, Comparison, OutOfWork, Trial, Watched
from opspec.runtime.contracts.calls import format_call, samples
from opspec.runtime.contracts.contract import Contract
from opspec.runtime.contracts.kinds import FormKind
from opspec.target.env import Env
from opspec.target.socs import FAMILIES
from opspec.testing.cases.changes import replaced

MOST_EXAMPLES = 4
_MOST_REPAIRS = 120  # of the first call
_MOST_LATER_REPAIRS = 12  # of a valid call after one change
_RECENT = 4  # the comparisons that a failure may be due to
_MOST_ELEMENTS = 1 << 20
_OTHER_SIZES = (8, 3, 2, 5, 6)  # for axes that need not be alike
_USUAL_FAMILIES = ("A2", "A3", "Ascend950")


def examples_of(module: ModuleType, form: str, dtypes: UsualDtypes) -> list[str]:
    """Calls of the form that launch, each of which takes a way through its rules that the earlier ones do not."""
    watched = Watched(module)
    contract = watched.contracts[form]
    if contract.kind is FormKind.OUT:
        return []
    search = _Search(watched, contract, dtypes)
    with contextlib.suppress(OutOfWork):
        search.run()
    return list(dict.fromkeys(filter(None, (format_call(contract, trial.args) for trial in search.kept))))


class _Search:
    def __init__(self, watched: Watched, contract: Contract, dtypes: UsualDtypes) -> None:
        self.kept: list[Trial] = []
        self._watched = watched
        self._contract = contract
        self._dtypes = dtypes
        families = sorted(FAMILIES, key=lambda family: family not in _USUAL_FAMILIES)
        best = max(families, key=lambda family: sum(family in (each.socs or FAMILIES) for each in contract.kernels))
        self._env = Env(soc=FAMILIES[best][0])

    def _try(self, args: Args) -> Trial:
        return self._watched.run(self._contract, self._env, args)

    def run(self) -> None:
        starts = [first_call(self._contract, self._dtypes, with_optionals=each) for each in (False, True)]
        for start in {self._text(args): args for args in starts}.values():
            if valid := self._mended(self._try(start), _MOST_REPAIRS):
                self._keep(valid)
        for trial in self.kept[-1:]:
            for args in self._other_ways(trial):
                if len(self.kept) == MOST_EXAMPLES:
                    return
                changed = self._try(args)
                valid = self._mended(changed, _MOST_LATER_REPAIRS, trial) if self._is_new(changed) else None
                if valid and self._is_new(valid):
                    self._keep(valid)

    def _text(self, args: Args) -> str:
        return format_call(self._contract, args)

    def _is_new(self, trial: Trial) -> bool:
        return not trial.arms <= {arm for each in self.kept for arm in each.arms}

    def _keep(self, trial: Trial) -> None:
        if samples(trial.args):  # with no tensor, torch finds no device for the call
            self.kept.append(trial)
            self.kept[-1] = self._with_other_sizes(self._with_other_axes(self._simplest(trial)))

    def _mended(self, trial: Trial, repairs: int, before: Trial | None = None) -> Trial | None:
        """It never goes back to a call that it has left, so it may undo one check on its way past another."""
        seen = {each.behaviour for each in (trial, before) if each}
        for _ in range(repairs):
            if not trial.failure:
                return trial
            parts = list(parts_of(self._contract, trial.args))
            recent = reversed(trial.compared[-_RECENT:])
            tried = self._unseen([each for one in recent for each in self._changes(parts, trial.args, one)], seen)
            if not any(each.progress > trial.progress for each in tried):
                tried += self._unseen([*self._toggled(trial.args), *self._blind_changes(parts, trial.args)], seen)
            if not tried:
                return None
            trial = max(tried, key=lambda each: each.progress)
            seen.add(trial.behaviour)
        return None if trial.failure else trial

    def _unseen(self, calls: Sequence[Args], seen: Collection[object]) -> list[Trial]:
        distinct = {self._text(args): args for args in calls}.values()
        small = (args for args in distinct if all(each.numel() <= _MOST_ELEMENTS for each in samples(args)))
        return [trial for trial in map(self._try, small) if trial.behaviour not in seen]

    def _changes(self, parts: Sequence[Part], args: Args, comparison: Comparison) -> Iterator[Args]:
        """Each part that has one side's value gets the other side's, or one beside that."""
        _, left, right = comparison
        wanted = [(left, value) for value in _candidates(right)] + [(right, value) for value in _candidates(left)]
        for (held, value), part in itertools.product(wanted, parts):
            is_held = type(held) is type(part.value) and held == part.value
            if is_held and (changed := part.call_with(args, value)):
                yield changed
        if right == 0 and type(left) is int:  # it may be a remainder
            sizes = [part for part in parts if part.kind in (Kind.SIZE, Kind.VALUE)]
            numbers = sorted(self._watched.divisors | {part.value for part in sizes if type(part.value) is int})
            yield from filter(None, (part.call_with(args, number) for number in numbers for part in sizes))

    def _blind_changes(self, parts: Sequence[Part], args: Args) -> Iterator[Args]:
        for part in parts:
            values: Sequence[object] = ()
            if part.kind is Kind.DTYPE:
                values = self._dtypes.get(self._contract.inputs[part.input].name, ("float32", "int32", "int8"))
            elif isinstance(part.value, bool):
                values = (not part.value,)
            elif isinstance(part.value, int):
                values = (part.value + 1, 1, 0, FIRST_SIZE, 64 * FIRST_SIZE)
            yield from filter(None, (part.call_with(args, value) for value in values))

    def _toggled(self, args: Args) -> Iterator[Args]:
        for position, declared in enumerate(self._contract.inputs):
            if declared.type.optional:
                yield replaced(args, position, first_value(declared, self._dtypes) if args[position] is None else None)

    def _other_ways(self, trial: Trial) -> Iterator[Args]:
        parts = list(parts_of(self._contract, trial.args))
        modes = [part for part in parts if part.kind in (Kind.VALUE, Kind.DTYPE, Kind.LENGTH)]
        changes = [
            each for compared in dict.fromkeys(trial.compared) for each in self._changes(modes, trial.args, compared)
        ]
        flags = [part.call_with(trial.args, not part.value) for part in parts if isinstance(part.value, bool)]
        return iter({self._text(args): args for args in (*filter(None, flags), *changes)}.values())

    def _is_alike(self, trial: Trial | None, model: Trial) -> bool:
        return trial is not None and not trial.failure and trial.arms == model.arms

    def _first_alike(self, calls: Iterable[Args | None], model: Trial) -> Trial:
        return next((each for each in map(self._try, filter(None, calls)) if self._is_alike(each, model)), model)

    def _simplest(self, trial: Trial) -> Trial:
        """With few axes, and with 1 for each int that may be, which is what a kernel most likely takes."""
        for position in range(len(trial.args)):
            for part in [each for each in parts_of(self._contract, trial.args) if each.input == position]:
                if part.kind is Kind.LENGTH and isinstance(part.value, int):
                    trial = self._first_alike((part.call_with(trial.args, n) for n in range(2, part.value)), trial)
                elif trial.args[position] == FIRST_SIZE != self._contract.inputs[position].default:
                    trial = self._first_alike([part.call_with(trial.args, 1)], trial)
        return trial

    def _with_other_axes(self, trial: Trial) -> Trial:
        """Tensors that have one shape keep it, as kernels mostly ask, and its axes come to differ."""
        for axis, size in enumerate(_OTHER_SIZES, start=1):
            trial = self._first_alike([tuple(with_last_axis(each, axis, size) for each in trial.args)], trial)
        return trial

    def _with_other_sizes(self, trial: Trial) -> Trial:
        """Where all sizes are equal, a rule that reads the wrong axis still gives the right shape."""
        sizes = itertools.cycle(_OTHER_SIZES)
        for position in range(len(list(parts_of(self._contract, trial.args)))):
            part = next(itertools.islice(parts_of(self._contract, trial.args), position, None), None)
            if part and part.kind is Kind.SIZE and part.value == FIRST_SIZE:
                args = part.call_with(trial.args, size := next(sizes))
                trial = (args and self._with_ties_kept(self._try(args), size, trial)) or trial
        return trial

    def _with_ties_kept(self, trial: Trial, size: int, model: Trial) -> Trial | None:
        """Gives the size to the other parts that the checks hold to the changed one."""
        for _ in range(_MOST_LATER_REPAIRS):
            if not trial.failure or not trial.compared or size not in trial.compared[-1][1:]:
                break
            tied = (part for part in parts_of(self._contract, trial.args) if part.value == FIRST_SIZE)
            calls = filter(None, (part.call_with(trial.args, size) for part in tied if part.kind is not Kind.LENGTH))
            better = next((each for each in map(self._try, calls) if each.progress > trial.progress), None)
            if better is None:
                break
            trial = better
        return trial if self._is_alike(trial, model) else None


def _candidates(value: object) -> list[object]:
    """A tuple may be a shape, or the choices of an `in`."""
    if isinstance(value, tuple):
        return [value, *value]
    if isinstance(value, int | float) and not isinstance(value, bool):
        return [value, value + 1, value - 1]
    return [value]
