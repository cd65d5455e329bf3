"""All that the runner's worker asks of the harness.

The worker imports this module from the generated package, so the classes here are not those of opspec's own copy, and
`is` does not hold between their enums. What the worker passes in is therefore converted here.
"""

from __future__ import annotations

import importlib
import pickle
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...target.env import Env
from ...target.socs import FAMILY_OF, Soc
from ..cases.case import Case
from ..cases.environments import environments, hideable
from . import tiers
from .against import Against, CannotCompare
from .common.case_store import CaseStore
from .common.devices import Hardware, Simulator
from .common.form import FormUnderTest
from .device import tier as device_tier
from .results import Result, Watch
from .vendor_bugs import VendorBug, best_of_each
from .verify import shrinking, surveys
from .verify import tier as verify_tier
from .verify.branches import all_branches
from .verify.schemas import Counterpart, counterpart
from .verify.their_library import TheirLibrary

# A batch starts again after each crash, and the vendor's code crashes on some wrong calls.
_MAX_CALLS_TO_VERIFY = 150


@dataclass(frozen=True)
class Batch:
    """Calls of one form, all in one environment. It can be pickled for another worker."""

    form: str
    env: Env
    pickled_cases: bytes  # The worker holds every batch, and as objects those would make each fork slow.
    kernels: frozenset[str]  # those that must be present, unless the environment hides them
    bug: VendorBug | None = None  # the one to shrink, whose call is the only case

    @staticmethod
    def of(form: str, cases: Sequence[Case], kernels: frozenset[str], bug: VendorBug | None = None) -> Batch:
        """What the search has noted of each case is left out, since only the CPU tier reads it."""
        bare = [replace(case, arms=frozenset(), traits=frozenset()) if case.traits else case for case in cases]
        return Batch(form, cases[0].env, pickle.dumps(bare), kernels, bug)

    def cases(self) -> list[Case]:
        cases: list[Case] = pickle.loads(self.pickled_cases)
        return cases


@dataclass(frozen=True)
class Drawn:
    """What drawing a form's calls for one SoC found, and the calls."""

    result: Result
    batches: list[Batch]


class Harness:
    CannotCompare = CannotCompare  # this copy's, for the worker to catch

    def __init__(
        self, ops: Mapping[str, Iterable[str]], socs: Iterable[Soc], case_folder: Path, against: Against | None = None
    ) -> None:
        """`ops` has, for each op to be run, the modules that its cases depend on."""
        self.socs = [Soc(soc) for soc in socs]
        self.forms_by_op: list[list[FormUnderTest]] = []
        for op, modules in ops.items():
            store = CaseStore(case_folder, modules)
            self.forms_by_op.append(
                [replace(form, store=store) for form in importlib.import_module(f"test_{op}").FORMS]
            )
        self.forms = {form.name: form for forms in self.forms_by_op for form in forms}
        self.their_library = TheirLibrary(against) if against else None

    def open_simulator(self) -> Simulator:
        if self.their_library:
            self.their_library.load()
        return Simulator()

    def open_hardware(self, jit: bool | None) -> Hardware:
        return Hardware(jit)

    def on_cpu(self, forms: Sequence[FormUnderTest], watch: Watch) -> list[Result]:
        return tiers.on_cpu(forms, self.socs, watch)

    def on_compiler(self, form: FormUnderTest, device: Hardware | None) -> Result:
        return tiers.on_compiler(form, self.socs, device)

    def on_hardware(self, form: FormUnderTest, device: Hardware, watch: Watch) -> Result:
        return tiers.on_hardware(form, device, watch)

    def draw_to_test(self, form: FormUnderTest, soc: Soc) -> Drawn:
        result = Result(form.spec, form.name, FAMILY_OF[soc])
        cases = tiers.draw(form, environments(form.contract, soc), result)
        return Drawn(result, [Batch.of(form.name, group, hideable(form.contract)) for group in _by_environment(cases)])

    def test(self, batch: Batch, device: Simulator, watch: Watch) -> Result:
        form = self.forms[batch.form]
        result = Result(form.spec, form.name, device.env.family)
        device_tier.check(form, batch.cases(), result, device, watch)
        return result

    def has_vendor_op(self, form: FormUnderTest) -> bool:
        return counterpart(form) is not None

    def _counterpart(self, form: FormUnderTest) -> Counterpart:
        theirs = self.their_library.counterpart(form) if self.their_library else counterpart(form)
        assert theirs is not None
        return theirs

    def branches(self, form: FormUnderTest) -> list[str]:
        return all_branches(form)

    def draw_to_verify(self, form: FormUnderTest, soc: Soc) -> Drawn:
        result = Result(form.spec, form.name, FAMILY_OF[soc])
        drawn = tiers.draw(form, environments(form.contract, soc), result)
        # Where a kernel refuses our launch anyway, a check that only a team's op has makes no difference.
        cases = surveys.extend(form, soc, drawn, self.socs, from_accepted=self.their_library is not None)
        cases = self._without_hiding_linked_kernels(cases)
        batches = [
            Batch.of(form.name, group[start : start + _MAX_CALLS_TO_VERIFY], hideable(form.contract))
            for group in _by_environment(cases)
            for start in range(0, len(group), _MAX_CALLS_TO_VERIFY)
        ]
        return Drawn(result, batches)

    def verify(self, batch: Batch, device: Simulator, watch: Watch) -> Result:
        form = self.forms[batch.form]
        result = Result(form.spec, form.name, device.env.family)
        verify_tier.check(form, self._counterpart(form), batch.cases(), result, device, watch)
        return result

    def second_round(self, form: FormUnderTest, first_round: Sequence[tuple[Batch, Result]]) -> list[Batch]:
        """The first round of `verify` shows which other kernels the vendor's op looks for. This hides each of them."""
        launched = frozenset(kernel for _, result in first_round for kernel in result.launched)
        probing = {batch.env for batch, result in first_round if result.probed}
        runs = [(batch.cases(), result) for batch, result in first_round if batch.env in probing]
        cases = self._without_hiding_linked_kernels(surveys.without_probed_kernels(form, runs, launched))
        return [Batch.of(form.name, group, hideable(form.contract) | launched) for group in _by_environment(cases)]

    def _without_hiding_linked_kernels(self, cases: list[Case]) -> list[Case]:
        linked = self.their_library.against.linked_kernels if self.their_library else frozenset()
        return [case for case in cases if not case.env.missing & linked]

    def bugs_to_shrink(self, runs: Sequence[tuple[Batch, Result]]) -> list[Batch]:
        """A batch for the best example of each bug that one form's runs showed."""
        batches = {id(bug): batch for batch, result in runs for bug in result.bugs}
        best = best_of_each(bug for _, result in runs for bug in result.bugs)
        return [Batch.of(batches[id(bug)].form, [bug.case], batches[id(bug)].kernels, bug) for bug in best if bug.case]

    def shrink(self, batch: Batch, device: Simulator, watch: Watch) -> Result:
        assert batch.bug is not None
        form = self.forms[batch.form]
        shrunk = shrinking.shrink(form, self._counterpart(form), batch.bug, device, watch)
        return Result(form.spec, form.name, device.env.family, bugs=[shrunk])


def _by_environment(cases: Iterable[Case]) -> list[list[Case]]:
    groups: dict[Env, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.env, []).append(case)
    return list(groups.values())
