"""Runs the generated tests under pytest. The device is the one that the process has, simulated or real."""

import importlib
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

sys.path[:0] = [str(Path(__file__).parent), str(Path(__file__).parents[1])]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "form" in metafunc.fixturenames:
        metafunc.parametrize("form", metafunc.module.FORMS, ids=lambda form: form.name)


@pytest.fixture
def run() -> Callable[[str, Any], None]:
    def run_tier(tier: str, form: Any) -> None:
        result = importlib.import_module("harness.tiers").run_here(tier, form)
        for problem in result.warnings:
            warnings.warn(problem.message, stacklevel=2)
        if result.failures:
            pytest.fail("\n\n".join(problem.message for problem in result.failures), pytrace=False)
        if result.skipped:
            pytest.skip(result.skipped)

    return run_tier
