"""Runs the tests marked `launches` in simulated processes: one for each device, which is replaced if it crashes.

They are forks of this process, made before any test has run, so they hold the collected tests and import nothing twice.
"""

import functools
import sys
import traceback

import pytest
import torch

from opspec.sim import launch, session
from opspec.sim.isolation import Child, Lost
from opspec.target.env import Env
from tests.sim.models.harness import reseed

SECONDS = 120
MOST_DEVICES = 6
TESTS = {}


def pytest_collectstart(collector):
    if isinstance(collector, pytest.Module):
        reseed(collector.path.name)


def pytest_collection_finish(session):
    TESTS.update({item.nodeid: item for item in session.items if item.get_closest_marker("launches")})
    if TESTS and sys.platform == "linux":
        ROOT.fork()
        session.config.add_cleanup(ROOT.stop)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if pyfuncitem.nodeid not in TESTS:
        return None
    pyfuncitem._request.getfixturevalue("needs_device")
    if failure := ask(ROOT, pyfuncitem.nodeid, 3 * SECONDS):
        pytest.fail(failure, pytrace=False)
    return True


def ask(child, test, seconds):
    answer = child.ask(test, seconds)
    return f"{answer.cause}\n{answer.output}" if isinstance(answer, Lost) else answer


def env_of(test):
    return TESTS[test].get_closest_marker("launches").args[1]


def start_root():
    """torch_npu reads CANN's version as it is imported, so each version has a process that imports it."""
    torch.set_num_threads(1)
    importer = functools.cache(lambda cann: Child(lambda: start_importer(cann)))
    return lambda test: ask(importer(env_of(test).cann), test, 2 * SECONDS)


def start_importer(cann):
    launch.enter(launch.environment(Env(cann=cann), caching=True))
    devices = {}

    def run(test):
        env = env_of(test)
        device = devices[env] = devices.pop(env, None) or Child(lambda: start_device(env))
        if len(devices) > MOST_DEVICES:
            devices.pop(next(iter(devices))).stop()
        failure = ask(device, test, SECONDS)
        if not failure:
            return None
        device.stop()  # A failed test may leave the device in any state.
        return failure if failure.endswith(device.output()) else f"{failure}\n{device.output()}"

    return run


def start_device(env):
    session.configure(env)
    return run_test


def run_test(test):
    item = TESTS[test]
    kernels, _ = item.get_closest_marker("launches").args
    reseed(test)
    launches = []
    try:
        with session.record(unique_addresses=False) as launches:
            item.obj(**(item.callspec.params if hasattr(item, "callspec") else {}))
    except (Exception, pytest.fail.Exception) as error:
        failure = "".join(traceback.format_exception(error, limit=-4, chain=False))
    else:
        absent = kernels - {each.kernel for each in launches if not each.refused}
        if not absent:
            return None
        failure = f"the test does not launch {', '.join(sorted(absent))}\n"
    return "\n  ".join([f"{failure}its last launches:", *map(str, launches[-8:])])


ROOT = Child(start_root)
