"""A test marked `simulated` runs in a fresh fork of one simulated process, since importing torch_npu takes seconds."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from opspec.sim.launch import environment
from opspec.target.env import Env

PROGRAMS = Path(__file__).parent / "programs"
SHIPPED = {"OPSPEC_SIM_KERNELS": "", "PYTORCH_NO_NPU_MEMORY_CACHING": "0"}


@pytest.fixture(scope="session")
def simulate(needs_device):
    """`environment`, with the tests' own kernels."""

    def variables(env=None, **options):
        return environment(env or Env(), kernels=PROGRAMS / "odd_kernels.py", **options)

    return variables


@pytest.fixture(scope="session")
def fork_server(simulate):
    command = [sys.executable, PROGRAMS / "fork_server.py"]
    with subprocess.Popen(command, env=simulate(), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield server


def pytest_configure(config):
    config.addinivalue_line("markers", "simulated(env, **variables): run the test on a simulated device")
    config.addinivalue_line("markers", "launches(kernels, env): a test of models, which models/conftest.py runs")
    config.addinivalue_line("markers", "shipped(env, **variables): likewise, as `opspec sim` does with no project")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    marker = pyfuncitem.get_closest_marker("simulated") or pyfuncitem.get_closest_marker("shipped")
    if marker is None:
        return None
    server = pyfuncitem._request.getfixturevalue("fork_server")
    args = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
    env = args.get("env", marker.args[0] if marker.args else Env())
    settings = SHIPPED if marker.name == "shipped" else {}
    variables = {"TASK_QUEUE_ENABLE": str(args.get("queue", 1)), **settings, **marker.kwargs}
    pickle.dump((str(pyfuncitem.path), pyfuncitem.originalname, args, env, variables), server.stdin)
    server.stdin.flush()
    status, output = pickle.load(server.stdout)
    if status:
        pytest.fail(f"exit status {status}\n{output}", pytrace=False)
    return True
