import importlib
import sys
import types

import pytest

from opspec.driver import pipeline
from opspec.project import Project
from opspec.runtime.contracts.calls import Sample
from opspec.runtime.contracts.contract import Contract
from opspec.runtime.contracts.signature import Input, Output
from opspec.target.env import Env
from opspec.testing.cases.choices import Choice, ChoiceKind
from opspec.testing.cases.variations import vary


@pytest.fixture(scope="module")
def drawn(make_project):
    """The generated contracts, under a package of their own so that torch is not imported."""
    project = Project.open(make_project("cases"))
    pipeline.generate(project)
    package = sys.modules["drawn_contracts"] = types.ModuleType("drawn_contracts")
    package.__path__ = [str(project.generated / "npu_ops")]

    def load(name):
        return importlib.import_module(f"drawn_contracts.{name}")

    module = load("contracts.gather_rows")
    coverage = load("testing.cases.coverage").Coverage(module)
    environments = load("testing.cases.environments").environments

    def draw(name, *socs):
        contract = module.CONTRACTS[name]
        envs = [env for soc in socs for env in environments(contract, load("target.socs").Soc[soc])]
        return contract, load("testing.cases.drawing").draw_cases(contract, envs, coverage=coverage)

    return types.SimpleNamespace(
        load=load, draw=draw, coverage=coverage, text=load("runtime.contracts.calls").format_call
    )


def test_cases_cover_each_kind_of_input(drawn):
    _, cases = drawn.draw("gather_rows", "Ascend950")
    x, index, scale, mask, mode = zip(*(case.args for case in cases if case.valid), strict=True)
    assert len(cases) < 70
    assert {t.dtype for t in x} == {"float32", "float16", "bfloat16"}
    assert {t.layout for t in x} == {None, "strided", "transposed"}
    assert {t.requires_grad for t in x} == {False, True}
    assert any(t.numel() == 0 for t in index)
    assert {t and t.is_cpu_scalar for t in scale} == {None, False, True}
    assert any(s and s.dtype != t.dtype for s, t in zip(scale, x, strict=True))
    assert len(set(mask)) == 4 and set(mode) == {"sum", "mean", "max"}


def test_each_check_has_a_failing_case(drawn):
    contract, cases = drawn.draw("gather_rows", "Ascend910B1")
    errors = " ".join(str(contract.plan(case.env, *case.args).error) for case in cases if not case.valid)
    assert all(words in errors for words in ("x must be a matrix", "max needs a 950", "unknown", "16"))


def test_every_environment_has_a_case(drawn):
    _, cases = drawn.draw("gather_rows", "Ascend910B1")
    found = {(case.env.jit, bool(case.env.missing), case.env.cann_at_least("8.3.RC1")) for case in cases}
    assert len(found) == 5


def test_an_example_is_kept_and_gets_the_domains_bounds(drawn):
    _, cases = drawn.draw("gather_rows", "Ascend910B1")
    example = next(case for case in cases if case.args[0].shape == (1000, 16))
    assert example.args[1].bounds == (0, 999)


def test_out_targets_vary(drawn):
    _, cases = drawn.draw("gather_rows.out", "Ascend910B1")
    hows = {case.choices.get(Choice(ChoiceKind.TARGET, "y")) for case in cases if case.valid}
    assert hows >= {"fitting", "empty", "oversized", "strided"}
    assert any(case.args[-1].dtype != case.args[0].dtype for case in cases if not case.valid)


def test_a_socs_cases_are_the_same_whatever_else_is_drawn(drawn):
    def calls(*socs):
        contract, cases = drawn.draw("gather_rows", *socs)
        return [(case.env, drawn.text(contract, case.args)) for case in cases if case.env.family == "A2"]

    assert calls("Ascend910B1") == calls("Ascend950", "Ascend910B1")


def test_a_branch_is_missed_only_if_no_case_takes_it(drawn):
    _, cases = drawn.draw("gather_rows", "Ascend910B1", "Ascend950")
    assert drawn.coverage.missed(arm for case in cases for arm in case.arms) == []
    (branch,) = drawn.coverage.missed(arm for case in cases if case.args[0].shape[:1] != (1000,) for arm in case.arms)
    assert "only the example" in branch.leads_to


def test_an_op_that_refuses_random_calls_is_varied_from_its_example(drawn):
    module = drawn.load("contracts.wide")
    coverage = drawn.load("testing.cases.coverage").Coverage(module)
    env = drawn.load("target.env").Env()
    cases = drawn.load("testing.cases.drawing").draw_cases(module.CONTRACTS["wide"], [env], coverage=coverage)
    q, _, table, parts, *rest = zip(*(case.args for case in cases if case.valid), strict=True)
    assert {t.dtype for t in q} == {"float16", "bfloat16"}
    assert len({t.shape for t in q}) > 3
    assert all(t.bounds[0] == 0 for t in table)
    assert {len({t.shape for t in each}) > 1 for each in parts} == {False, True}
    assert all({t is None for t in extra} == {False, True} for extra in rest[:10])
    assert len(cases) < 150


def test_such_an_op_is_not_searched_on_a_soc_that_takes_none_of_its_examples(drawn):
    module = drawn.load("contracts.wide")
    contract = module.CONTRACTS["wide"]
    env = drawn.load("target.env").Env(missing=drawn.load("testing.cases.environments").hideable(contract))
    cases = drawn.load("testing.cases.drawing").draw_cases(contract, [env])
    assert sum(case.valid for case in cases) == len(contract.examples)
    assert any(not case.valid for case in cases)


def test_verify_tries_the_numbers_beside_a_limit_of_the_spec():
    def outputs(env, x, count):
        return (Output(x.shape, x.dtype),) if count <= 777 else (None,)

    inputs = (Input("x", "Tensor"), Input("count", "int"))
    contract = Contract(name="limited", schema="", inputs=inputs, output_names=("y",), outputs=outputs, draw=None)
    varied = vary(contract, Env(), [(Sample((2, 3), "float32"), 1)], takes_numbers=False)
    assert {776, 777, 778} <= {case.args[1] for case in varied}
