import importlib
import inspect
import re
from pathlib import Path

from opspec.kernel_table import lookup
from opspec.sim import registry, shipped
from opspec.sim.prototypes import is_op_api
from tests.sim.models.harness import TESTED


def test_every_model_is_launched_by_a_test():
    for path in (Path(__file__).parent / "models").rglob("test_*.py"):
        importlib.import_module(".".join(path.relative_to(Path(__file__).parents[2]).with_suffix("").parts))
    assert " ".join(sorted(registry.everything().keys() - TESTED)) == ""


def test_every_model_is_found_by_its_name_alone_and_fits_its_prototype():
    faults = []
    for name, model in registry.everything().items():
        try:
            assert registry.topics_naming(name), "no topic spells its name"
            assert shipped.find(name), "the table of kernels lacks it"
            if is_op_api(name) and model.takes_outputs:
                inspect.signature(model.function).bind(*lookup.find(model.twin_of or name).params)
        except (AssertionError, KeyError, TypeError, ValueError) as error:
            faults.append(f"{name}: {error}")
    assert not faults, "\n".join(faults)


def test_the_docs_list_every_kernel_that_differs_from_the_cpu():
    page = (Path(__file__).parents[2] / "docs/simulator.md").read_text("utf-8")
    differing = [name for name, model in registry.everything().items() if model.differs]
    # A gradient may be listed as "and its gradient".
    unlisted = [name for name in differing if f"`{name}`" not in page and not re.search("Backward|Grad", name)]
    assert differing and not unlisted
