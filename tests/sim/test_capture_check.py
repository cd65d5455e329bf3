"""`opspec test` on ops whose C++ works eagerly, but not in a graph."""

import pytest

from opspec.driver import pipeline
from opspec.driver.testing import select
from opspec.project import Project
from opspec.target.socs import Soc
from opspec.testing.harness.results import Outcome, Tier
from opspec.testing.runner import device_runs
from opspec.testing.runner.job import Job, Place

SPEC = """
op: {name}
inputs:
  x: {{shape: [N], dtype: float32}}
outputs:
  y: {{like: x, differentiable: false}}
{route}:
  steps: {launch}
reference: y = -x
"""
# What each op does before its launch.
STATEMENTS = {
    "sound": "",
    "reads_back": "x.cpu();",
    "leaves_the_stream": "c10::StreamGuard guard(c10::Stream(c10::Stream::DEFAULT, x.device()));",
}


@pytest.fixture(scope="module")
def results(needs_device, tmp_path_factory):
    root = tmp_path_factory.mktemp("capture")
    (root / "specs").mkdir()
    for name in STATEMENTS:
        (root / f"specs/{name}.yaml").write_text(SPEC.format(name=name, route="op_api", launch="aclnnNeg(x, y)"))
    (root / "specs/older.yaml").write_text(SPEC.format(name="older", route="acl_op", launch="aclop.Neg(x, out=y)"))
    project = Project.open(root)
    selection = select(project, [*STATEMENTS, "older"], [Soc.Ascend910B1])
    for name, statement in STATEMENTS.items():
        path = project.generated / f"op_plugin/ops/opapi/{name.title().replace('_', '')}KernelNpuOpApi.cpp"
        text = path.read_text().replace("EXEC_NPU_CMD(", f"{statement}\n    EXEC_NPU_CMD(")
        path.write_text(f"#include <c10/core/StreamGuard.h>\n{text}")
    job = Job(selection, (Tier.DEVICE,))
    return device_runs.run(job, lambda: pipeline.simulator_kernels(project), Place.SIM).results[Tier.DEVICE]


def problems(results, op, kind):
    return [(each.rule, each.message) for result in results if result.op == op for each in getattr(result, kind)]


def test_a_sound_op_is_replayed(results):
    assert problems(results, "sound", "failures") == problems(results, "sound", "warnings") == []
    assert sum(result.counts[Outcome.REPLAYED] for result in results if result.op == "sound") >= 2


@pytest.mark.parametrize(
    ("op", "words"),
    [("reads_back", "no graph can capture it: a synchronous copy"), ("leaves_the_stream", "replays stale values")],
)
def test_a_fault_that_only_a_graph_shows_fails_the_op(results, op, words):
    found = problems(results, op, "failures")
    assert found and all(rule == "capture" and words in message for rule, message in found), found


def test_an_aclop_route_is_reported_without_failing(results):
    assert problems(results, "older", "failures") == []
    rule, message = problems(results, "older", "warnings")[0]
    assert rule == "not-capturable" and "the aclop kernel Neg" in message
