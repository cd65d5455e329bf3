"""For code that runs inside a simulated process: choose the environment, record launches, or switch kernels off."""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from opspec.errors import UserError
from opspec.kernel_table import lookup
from opspec.sim import bridge, device, kernels, registry
from opspec.sim.records import RecordedLaunch
from opspec.sim.settings import SimulatorSettings, env_variables
from opspec.target.env import Env


def env() -> Env:
    """The simulated environment, with the current JIT mode. This touches the device."""
    return _device().env()


def configure(env: Env) -> None:
    """Simulate `env` in this process and those that it starts. Call it before the device is first touched."""
    variables = env_variables(env)
    for name, value in variables.items():
        fixed = bridge.library().sim_fixed_setting(name.encode())
        if value != os.environ[name] and (device.running or fixed is not None):
            raise UserError(
                f"torch_npu has already read {name}={os.environ[name]}, so it cannot become {value!r}",
                "call `configure` earlier, or in a new process",
            )
    os.environ.update(variables)


def is_configurable() -> bool:
    """Whether `configure` can still choose any environment of this CANN version."""
    settings = env_variables(Env()).keys() - {"OPSPEC_SIM_CANN"}
    return not device.running and all(bridge.library().sim_fixed_setting(name.encode()) is None for name in settings)


def prepare_to_fork() -> None:
    """Loads what is the same in every environment, so that forked processes need not. It leaves the device alone."""
    file = SimulatorSettings.current().kernels
    with suppress(Exception):  # Starting the device reports it.
        lookup.default_table()
        registry.quoted_words()
        if file:
            kernels.load(file)


@contextmanager
def record(
    values: bool = True, refusals: bool = True, models: bool = True, unique_addresses: bool = True
) -> Iterator[list[RecordedLaunch]]:
    """Collect the launches made inside the block. The list is complete once the block ends.

    Without `values`, a kernel whose model is missing or fails leaves its outputs unwritten instead of raising.
    Without `refusals`, so does a kernel that refuses its arguments; the launch's `refused` still says why.
    Without `models`, no kernel computes anything.
    With `unique_addresses`, no address is used twice, and so no device memory is given back until the block ends.
    """
    running = _device()
    running.synchronize()
    recording = device.Recording(values=values, refusals=refusals, models=models)
    running.recordings.append(recording)
    bridge.library().sim_hold_addresses(int(unique_addresses))
    try:
        yield recording.launches
    finally:
        try:
            running.synchronize()
        finally:
            running.recordings.remove(recording)
            bridge.library().sim_hold_addresses(-int(unique_addresses))


def synchronize() -> None:
    """Wait for every launch, and raise the first failure that no caller has seen."""
    _device().synchronize()


def take_lookups() -> set[str]:
    """The aclnn kernels looked for since the last call. Most of torch_npu's code looks only once in a process."""
    return set(bridge.library().sim_take_lookups().decode().split())


def take_used_kernels() -> set[str]:
    """The kernels whose declarations or models have been consulted since the last call."""
    known = _device().kernels
    used, known.used = known.used, set()
    return used


@contextmanager
def idle() -> Iterator[None]:
    """Make every kernel return at once, in native code, so that a benchmark measures the host's work alone."""
    running = _device()
    running.synchronize()
    before = bridge.library().sim_set_idle(True)
    try:
        yield
    finally:
        running.synchronize()
        bridge.library().sim_set_idle(before)


def _device() -> device.SimulatedDevice:
    if device.running is None:
        SimulatorSettings.current()  # which raises a clear error outside a simulated process
    importlib.import_module("torch_npu").npu.init()
    assert device.running is not None
    return device.running
