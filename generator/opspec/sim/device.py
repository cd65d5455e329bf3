"""The simulated device: a thread that checks, records and computes the launches that the stand-in hands it.

A thread of its own keeps the caller's autocast, grad and dispatch modes away from the models.
"""

import atexit
import json
import os
import sys
import threading
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import torch

from opspec.sim import arguments, bridge, kernels, memory
from opspec.sim.kernels import Kernel, Refusal
from opspec.sim.records import Launch
from opspec.sim.settings import Settings
from opspec.target.env import Env


@dataclass(eq=False)
class Recording:
    values: bool
    refusals: bool
    models: bool
    launches: list[Launch] = field(default_factory=list)


class Device:
    def __init__(self, settings: Settings, declared: Mapping[str, Kernel]) -> None:
        self.settings = settings
        self.kernels = declared
        self.recordings: list[Recording] = []
        self.pid = os.getpid()
        self._native = sys.modules["torch_npu"]._C
        self._drain = self._native._npu_synchronize

    def env(self) -> Env:
        # `is_jit_compile_false` would not do: it caches its answer for each thread.
        mode = self._native._npu_getOption("jitCompile")
        return replace(self.settings.env, jit=mode == b"enable") if mode else self.settings.env

    def synchronize(self) -> None:
        """Wait for every launch, and raise the first failure that no caller has seen."""
        self._drain()
        if failure := bridge.library().sim_take_failure():
            raise RuntimeError(failure.decode())

    def serve(self) -> None:
        library = bridge.library()
        while True:
            request = json.loads(library.sim_next_request())
            try:
                failure = self._handle(request)
            except BaseException:  # The caller would wait for ever if this thread ended.
                failure = f"the simulator failed:\n{traceback.format_exc()}"
            library.sim_answer((failure or "").encode(errors="replace"))

    def _handle(self, request: arguments.Json) -> str | None:
        values = self.settings.values and all(recording.values for recording in self.recordings)
        enforced = all(recording.refusals for recording in self.recordings)
        if request["kind"] == "check" and not values and not enforced:
            return None
        kernel = self.kernels.get(arguments.text(request["call"]["name"]))
        call = arguments.read(request["call"], kernel)
        cached = request["call"].get("cached", False)
        if request["kind"] == "refused":
            self._log(Launch(call.name, call.args, arguments.text(request["reason"]), cached))
            return None

        args, refusal = self._admit(call, kernel)
        failure = refusal if enforced else None
        if values and not refusal and (kernel is None or kernel.model is None):
            refusal = failure = _no_model(call.name, kernel)
        if request["kind"] == "check":
            if failure:
                self._drain()  # The refusal is recorded after the launches that were made before it.
            return failure
        self._log(Launch(call.name, call.args, refusal, cached))
        if refusal or kernel is None or not all(recording.models for recording in self.recordings):
            return failure
        failure = self._compute(kernel, call, args)
        return failure if values else None

    def _admit(self, call: arguments.Call, kernel: Kernel | None) -> tuple[dict[str, object], str | None]:
        args: dict[str, object] = {}
        reason = call.fault
        if kernel is not None and reason is None:
            try:
                args = arguments.for_model(call, kernel)
                reason = kernel.refusal(self.env(), args)
            except Refusal as error:
                reason = str(error)
            except Exception as error:
                reason = f"checking its arguments failed with {_describe(error)}"
        return args, f"{call.name} refuses the launch: {reason}" if reason else None

    def _compute(self, kernel: Kernel, call: arguments.Call, args: dict[str, object]) -> str | None:
        if kernel.model is None:
            return None
        try:
            results = kernel.model(self.env(), **args)
            written = [param.name for param in kernel.params if param.role != "in"]
            if stray := [name for name in results if name not in written]:
                raise ValueError(f"`{stray[0]}` is not an output")
            with torch.no_grad():
                memory.store([(name, args[name], results.get(name)) for name in written])
            for name in written:
                memory.report_resize(call.args[name], args[name])
        except Exception as error:
            return f"the model of {kernel.name} failed with {_describe(error)}"
        return None

    def _log(self, launch: Launch) -> None:
        for recording in self.recordings:
            recording.launches.append(launch)
        if self.settings.trace is None:
            return
        line = f"{launch.to_json() if self.settings.trace == 'json' else launch}\n"
        if self.settings.trace_file is None:
            os.write(2, line.encode())
        else:
            with self.settings.trace_file.open("ab", buffering=0) as file:
                file.write(line.encode())


running: Device | None = None


def start() -> None:
    """Called by the stand-in when torch_npu first touches the device."""
    global running
    if running is not None:
        return
    library, settings = bridge.library(), Settings.current()
    try:
        declared = kernels.load(settings.kernels)
        for name, kernel in declared.items():
            if name.startswith("aclnn"):
                library.sim_declare(name.encode(), arguments.letters(kernel).encode())
    except Exception as error:
        library.sim_fail(f"cannot load the kernels in {settings.kernels}: {_describe(error)}".encode())
        return
    running = Device(settings, declared)
    # The stand-in cannot tell this wait from the one in each free, where a failure would be lost.
    sys.modules["torch_npu"]._C._npu_synchronize = running.synchronize
    threading.Thread(target=running.serve, name="simulated NPU", daemon=True).start()
    atexit.register(_stop, running)


def _stop(device: Device) -> None:
    if device.pid != os.getpid():
        return
    try:
        device.synchronize()
    except RuntimeError as error:
        sys.stdout.flush()
        print(f"error: {error}\nThe program ended before it waited for that launch.", file=sys.stderr, flush=True)
        os._exit(1)


def _no_model(name: str, kernel: Kernel | None) -> str:
    lack = "is not declared" if kernel is None else "has no model"
    return (
        f"the simulator cannot compute {name}, which {lack}\n"
        "help: give it `params` and a `model` in specs/kernels/, or trace it without values"
    )


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
