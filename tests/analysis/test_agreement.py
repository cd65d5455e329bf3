"""The route table says what the generated contract does, and nothing that it does not."""

import itertools
import random
import runpy
from pathlib import Path

import pytest

from opspec.analysis.oracle import Program
from opspec.analysis.routes import routings
from opspec.analysis.table import TARGETS, CallEnd, Cause, Condition, table_on
from opspec.emit.python.loading import Contracts
from opspec.lang import ir
from opspec.project import Project
from opspec.runtime.contracts.errors import KernelError
from opspec.runtime.contracts.tensor import Tensor
from opspec.spec.check.project import check_files
from opspec.target.env import Env
from opspec.target.socs import REPRESENTATIVE, Soc

RANDOM = runpy.run_path(str(Path(__file__).with_name("random_routes.py")))
FLAGS, RandomProject = RANDOM["FLAGS"], RANDOM["RandomProject"]
PLAIN, INTERNAL = Tensor((2,), "float32"), Tensor((2,), "float32", format="NZ")
SOCS = [*REPRESENTATIVE.values(), Soc.Ascend310P1]


class Observer:
    """Puts calls to the contract of `f`, and holds each plan against the table."""

    def __init__(self, op, contract):
        self.op, self.contract = op, contract
        self.overload, self.form = op.find("f")
        self.routing = routings(op)["f"]
        self.program = Program()
        nodes = ir.walk_through_calls(self.overload.roots())
        gates = {node.subject for node in nodes if isinstance(node, ir.Gate)}
        self.canns = ["9.0.0", "8.3.RC1"] if ir.GateSubject.CANN in gates else ["9.0.0"]
        self.probes = [set(), {"aclnnProbed"}] if ir.GateSubject.KERNEL in gates else [set()]
        self.newest = min(self.form.versions[1], Env().torch)
        self.torches = [self.newest, (2, 4)] if ir.GateSubject.TORCH in gates else [self.newest]
        read = set(ir.reads(nodes))
        choices = [(False, True) if flag in read else (False,) for flag in FLAGS]
        self.calls = [dict(zip(FLAGS, values, strict=True)) for values in itertools.product(*choices)]

    def situations(self, soc):
        unusual = [
            (False, PLAIN, set()),
            (True, PLAIN, set()),
            (False, INTERNAL, set()),
            (False, PLAIN, {"aclnnNeeded"}),
        ]
        for (jit, x, missing), cann, probes, torch in itertools.product(unusual, self.canns, self.probes, self.torches):
            yield Env(soc, jit, frozenset(missing | probes), cann, torch), x

    def holds(self, condition, env, call):
        """None for a condition on a local of the steps."""
        values = dict(call)
        for let in self.overload.values().needed_by(condition.rule):
            values[let.name] = self.value(let.value, env, values)
        if not values.keys() >= set(ir.reads([condition.rule])):
            return None
        return self.value(condition.rule, env, values) == condition.outcome

    def value(self, rule, env, values):
        names = sorted(set(ir.reads([rule])))
        return self.program.rule(rule, names)(env, *(values[name] for name in names))

    def applies(self, row, env, x, call):
        if isinstance(row.when, Condition):
            return self.holds(row.when, env, call)
        facts = {"JIT": env.jit, "internal format": x is INTERNAL, "aclnnNeeded": "aclnnNeeded" in env.missing}
        return row.when is None or any(is_so and words in row.when for words, is_so in facts.items())

    def check_soc(self, soc):
        table = table_on(self.routing, soc)
        met, usual = set(), set()
        for (env, x), call in itertools.product(self.situations(soc), self.calls):
            plan = self.contract.plan(env, x, **call)
            if (env, x) == (Env(soc, torch=self.newest), PLAIN):
                usual.add(CallEnd.ERROR if plan.error else TARGETS[plan.route])
            row = next(row for row in table.rows if self.applies(row, env, x, call))
            if str(plan.error) == "check" and row.target is not CallEnd.ERROR:
                # The table leaves out a check that is the same on every SoC and in every setting.
                check = Condition(self.form.checks[0].rule.expr)
                assert any(self.holds(check, env, other) for other in self.calls), (env, call)
                continue
            met |= {row, *((row, step) for step in self.steps_met(row, plan, env, call))}
        for row in table.rows:
            assert row in met, f"no call takes {row} on {soc}"
            for step in row.steps or ():
                assert (row, step) in met, f"no call comes to {step} on {soc}"
        working = usual - {CallEnd.ERROR} or {CallEnd.ERROR}
        assert table.usual_targets == (working if self.newest == Env().torch else {CallEnd.ERROR}), soc

    def steps_met(self, row, plan, env, call):
        steps = [s for s in row.steps or () if False not in (self.holds(each, env, call) for each in s.when)]
        if plan.error:
            causes = {Cause.KERNEL} if isinstance(plan.error, KernelError) else {Cause.SPEC, Cause.NO_ACLOP}
            reasons = [step for step in steps if step.refusal and step.refusal.cause in causes]
            assert reasons or row.target is CallEnd.ERROR, (env, call, plan.error)
            return reasons
        assert row.target is TARGETS[plan.route], (env, call)
        assert plan.hand_written == (row.steps is None)
        launched = [each.kernel.name if each.kernel.name in self.op.kernels else "ops.g" for each in plan.launches]
        shown = [step for step in steps if not step.refusal and step.name in launched]
        assert [step.name for step in shown] == launched, (env, call)
        return shown

    def check_versions(self):
        table = table_on(self.routing, Env.soc)
        refused = [
            "does not exist"
            in str(self.contract.plan_steps(Env(torch=(2, minor)), [PLAIN, *self.calls[0].values()]).error)
            for minor in (1, 13, 15)
        ]
        assert (table.other_versions is not None, table.in_current_torch) == (any(refused), not refused[1])


@pytest.mark.parametrize("seed", range(60))
def test_the_table_and_the_contract_agree(workspace, seed):
    for path, text in RandomProject(random.Random(seed)).files().items():
        workspace.write(path, text)
    ops = check_files(Project.open(workspace.root).spec_files()).or_raise().ops
    with Contracts(ops) as contracts:
        observer = Observer(ops["f"], contracts.contract("f", "f"))
        observer.check_versions()
        for soc in SOCS:
            observer.check_soc(soc)
