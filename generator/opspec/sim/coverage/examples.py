"""Runs the examples of op-plugin's pages. The process must be a simulated one that has not touched the device."""

import importlib
import math
import os
import sys
import tempfile
import traceback
import types
from collections.abc import Callable
from dataclasses import replace

import numpy
import torch

from opspec.sim import session
from opspec.sim.coverage.outcomes import Outcome, Verdict, cause_of
from opspec.sim.coverage.pages import Page
from opspec.sim.isolation import Child, Lost
from opspec.target.env import Env
from opspec.target.socs import REPRESENTATIVE

_SECONDS = 180


def try_page(page: Page, env: Env) -> Outcome:
    """The op passes if each of its examples runs on one of the families that the page lists."""
    if page.needs_many_devices:
        return Outcome(page.name, Verdict.MANY_DEVICES)
    if not page.examples:
        return Outcome(page.name, Verdict.NO_EXAMPLE)
    failures: dict[int, Outcome] | None = None
    for family in page.families:
        found = _try_on(page, replace(env, soc=REPRESENTATIVE[family]))
        failures = found if failures is None else {index: failures[index] for index in failures if index in found}
        if not failures:
            break
    return failures[min(failures)] if failures else Outcome(page.name, Verdict.PASSED)


def _try_on(page: Page, env: Env) -> dict[int, Outcome]:
    """The examples that fail, by position. They share a process and their names, since some go on from others."""
    failures = {}
    with tempfile.TemporaryDirectory() as folder:
        child = Child(lambda: _start(env, folder))
        for index, example in enumerate(page.examples):
            answer = child.ask(example, _SECONDS)
            if answer is None:
                continue
            cause, detail = (answer.cause, answer.output[-1500:]) if isinstance(answer, Lost) else answer
            failures[index] = Outcome(
                page.name, Verdict.FAILED, cause, f"example {index + 1} on {env.family}\n{detail}"
            )
        child.stop()
    return failures


def _start(env: Env, folder: str) -> Callable[[str], tuple[str, str] | None]:
    os.chdir(folder)
    session.configure(env)
    torch.default_generator.manual_seed(0)
    numpy.random.seed(0)
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    sys.argv = ["example"]
    # Many examples take these for granted.
    vars(main).update(torch=torch, torch_npu=importlib.import_module("torch_npu"), np=numpy, math=math)

    def run(example: str) -> tuple[str, str] | None:
        try:
            try:
                exec(compile(example, "<example>", "exec"), vars(main))
            finally:
                session.synchronize()
        except SystemExit as ending:
            return (f"it exits with status {ending.code}", "") if ending.code else None
        except Exception as error:
            message = "".join(traceback.format_exception_only(error)[-1:])
            return cause_of(message), "\n".join(message.splitlines()[:6])
        return None

    return run
