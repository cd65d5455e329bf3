"""`pytest --npu-sim=A2`. Every pytest run loads this module, so it imports nothing more until the option is given."""

import os
import sys
from collections.abc import Generator

import pytest

_ENTERED = "OPSPEC_SIM_PYTEST"  # the process that set the simulator up


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("opspec", "a simulated Ascend NPU")
    group.addoption(
        "--npu-sim", metavar="SOC", help="Run torch_npu on a simulated device: a SoC, or a family such as A2."
    )
    group.addoption("--npu-jit", action="store_true", help="Start it with JIT compilation on.")
    group.addoption("--npu-cann", metavar="VERSION", help="The CANN version that torch_npu sees.")
    group.addoption("--npu-hide", action="append", default=[], metavar="KERNEL", help="Leave an aclnn kernel out.")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This comes before any conftest.py, which may import torch_npu."""
    options = early_config.known_args_namespace
    if options.npu_sim is None or options.help or options.version:
        return

    import click

    from opspec.cli.options import parse_env
    from opspec.diagnostics import Findings
    from opspec.driver import simulation
    from opspec.errors import UserError
    from opspec.sim import launch

    # A worker of pytest-xdist has the environment of its parent, which has already built the project.
    if os.environ.get(_ENTERED) == str(os.getppid()) and "PYTEST_XDIST_WORKER" in os.environ:
        launch.enter(dict(os.environ))
        return
    try:
        env = parse_env(options.npu_sim, options.npu_jit, tuple(options.npu_hide), options.npu_cann)
        current = early_config.invocation_params.dir
        launch.enter(simulation.environment(current if simulation.is_project(current) else early_config.rootpath, env))
    except click.BadParameter as error:
        option = {"--soc": "--npu-sim", "--cann": "--npu-cann", "--hide": "--npu-hide"}[str(error.param_hint)]
        raise pytest.UsageError(f"{option}: {error.message}") from None
    except (UserError, Findings, OSError) as error:
        raise pytest.UsageError(f"--npu-sim: {error}") from None
    os.environ[_ENTERED] = str(os.getpid())


def pytest_configure(config: pytest.Config) -> None:
    if config.option.npu_sim is not None:
        config.pluginmanager.register(_WaitAfterEachTest())


class _WaitAfterEachTest:
    """A launch that fails after a test's last wait fails that test, and not the next."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        try:
            return (yield)
        finally:
            device = sys.modules.get("opspec.sim.device")
            if device is not None and device.running is not None:
                device.running.synchronize()


def pytest_report_header(config: pytest.Config) -> str | None:
    if config.option.npu_sim is None:
        return None
    return f"npu: a simulated {os.environ['OPSPEC_SIM_SOC']}, with CANN {os.environ['OPSPEC_SIM_CANN']}"
