"""The simulated device: a thread that checks, records and computes the launches that the stand-in hands it.

A thread of its own keeps the caller's autocast, grad and dispatch modes away from the models.
"""

import atexit
import json
import os
import sys
import threading
import traceback
from dataclasses import dataclass, field, replace
from typing import assert_never

import torch

from opspec.runtime.contracts.kinds import Role, is_aclnn
from opspec.sim import bridge, memory, prototypes
from opspec.sim.arguments import BoundCall, bind_call, for_model
from opspec.sim.kernels import KernelEntry, LaunchRefused
from opspec.sim.known import KnownKernels
from opspec.sim.modelling import Unmodelled
from opspec.sim.records import RecordedLaunch
from opspec.sim.requests import Request, RequestKind, decode_text
from opspec.sim.settings import SimulatorSettings, TraceFormat
from opspec.target.env import Env

_OWN_MODEL = "help: give it `params` and a `model` in specs/kernels/, or trace it without values"


@dataclass(eq=False)
class Recording:
    """An open `session.record` block, which explains the switches."""

    values: bool
    refusals: bool
    models: bool
    launches: list[RecordedLaunch] = field(default_factory=list)


@dataclass(frozen=True)
class _Admission:
    """A call's arguments as its model takes them, or why the kernel refuses it."""

    args: dict[str, object] = field(default_factory=dict)
    refusal: str | None = None  # for the record
    failure: str | None = None  # for the caller, unless a recording has asked not to see it


class SimulatedDevice:
    def __init__(self, settings: SimulatorSettings, known: KnownKernels) -> None:
        self.settings = settings
        self.kernels = known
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
        """Answers the stand-in's requests, each with its failure or with nothing, until the process ends."""
        library = bridge.library()
        while True:
            request = json.loads(library.sim_next_request())
            try:
                failure = self._handle(request)
            except BaseException:  # The caller would wait for ever if this thread ended.
                failure = f"the simulator failed:\n{traceback.format_exc()}"
            library.sim_answer((failure or "").encode(errors="replace"))

    def _handle(self, request: Request) -> str | None:
        """The failure that the caller is to see, if any."""
        kind = RequestKind(request["kind"])
        if kind == RequestKind.CHECK and not self._needs_values and not self._enforces_refusals:
            return None
        sent = request["call"]
        kernel = self.kernels.get(decode_text(sent["name"]))
        call = bind_call(sent, kernel)
        cached = sent.get("cached", False)
        match kind:
            case RequestKind.CHECK:
                return self._check(call, kernel)
            case RequestKind.RUN:
                return self._run(call, kernel, cached=cached)
            case RequestKind.REFUSED:
                self._log(RecordedLaunch(call.name, call.args, refused=decode_text(request["reason"]), cached=cached))
                return None
            case _:
                assert_never(kind)

    @property
    def _needs_values(self) -> bool:
        return self.settings.values and all(recording.values for recording in self.recordings)

    @property
    def _enforces_refusals(self) -> bool:
        return all(recording.refusals for recording in self.recordings)

    @property
    def _runs_models(self) -> bool:
        return all(recording.models for recording in self.recordings)

    def _check(self, call: BoundCall, kernel: KernelEntry | None) -> str | None:
        failure = self._admit(call, kernel).failure
        if failure:
            self._drain()  # The refusal is recorded after the launches that were made before it.
        return failure

    def _run(self, call: BoundCall, kernel: KernelEntry | None, *, cached: bool) -> str | None:
        needs_values = self._needs_values
        admission = self._admit(call, kernel)
        self._log(RecordedLaunch(call.name, call.args, refused=admission.refusal, cached=cached))
        if admission.refusal or kernel is None or not self._runs_models:
            return admission.failure
        failure = self._compute(kernel, call, admission.args)
        return failure if needs_values else None

    def _admit(self, call: BoundCall, kernel: KernelEntry | None) -> _Admission:
        args: dict[str, object] = {}
        reason = call.fault
        if kernel is not None and reason is None:
            try:
                args = for_model(call, kernel)
                reason = kernel.refusal(self.env(), args)
            except LaunchRefused as error:
                reason = str(error)
            except Exception as error:
                reason = f"checking its arguments failed with {_describe(error)}"
        if reason:
            refusal = f"{call.name} refuses the launch: {reason}"
            return _Admission(refusal=refusal, failure=refusal if self._enforces_refusals else None)
        if self._needs_values and (kernel is None or kernel.model is None):
            refusal = _no_model(call.name, kernel)
            return _Admission(refusal=refusal, failure=refusal)
        return _Admission(args)

    def _compute(self, kernel: KernelEntry, call: BoundCall, args: dict[str, object]) -> str | None:
        if kernel.model is None:
            return None
        outputs = {param.name: args[param.name] for param in kernel.params if param.role != Role.IN}
        try:
            results = kernel.model(self.env(), **args)
            with torch.no_grad():
                memory.store(outputs, results)
            for name, output in outputs.items():
                memory.report_resize(call.args[name], output)
        except Unmodelled as mode:
            return f"the model of {kernel.name} leaves out {mode}\n{_OWN_MODEL}"
        except Exception as error:
            return f"the model of {kernel.name} failed with {_describe(error)}"
        return None

    def _log(self, launch: RecordedLaunch) -> None:
        for recording in self.recordings:
            recording.launches.append(launch)
        if self.settings.trace is None:
            return
        text = launch.to_json() if self.settings.trace == TraceFormat.JSON else str(launch)
        line = f"{text}\n"
        if self.settings.trace_file is None:
            os.write(2, line.encode())
        else:
            with self.settings.trace_file.open("ab", buffering=0) as file:
                file.write(line.encode())


running: SimulatedDevice | None = None


def start() -> None:
    """Called by the stand-in when torch_npu first touches the device."""
    global running
    if running is not None:
        return
    library, settings = bridge.library(), SimulatorSettings.current()
    try:
        known = KnownKernels(settings.kernels)
        if known.has_shipped:
            library.sim_declare(settings.prototypes.read_bytes())
        own = {name: kernel.params for name, kernel in known.own.items() if is_aclnn(name)}
        library.sim_declare(prototypes.declarations(own))
    except Exception as error:
        library.sim_fail(f"cannot load the kernels in {settings.kernels}: {_describe(error)}".encode())
        return
    running = SimulatedDevice(settings, known)
    # The stand-in cannot tell this wait from the one in each free, where a failure would be lost.
    sys.modules["torch_npu"]._C._npu_synchronize = running.synchronize
    threading.Thread(target=running.serve, name="simulated NPU", daemon=True).start()
    atexit.register(_stop, running)


def _stop(device: SimulatedDevice) -> None:
    """Fails the process for a launch that failed after its last wait. A forked child has no device of its own."""
    if device.pid != os.getpid():
        return
    try:
        device.synchronize()
    except RuntimeError as error:
        sys.stdout.flush()
        print(f"error: {error}\nThe program ended before it waited for that launch.", file=sys.stderr, flush=True)
        os._exit(1)


def _no_model(name: str, kernel: KernelEntry | None) -> str:
    lack = "is not declared" if kernel is None else "has no model"
    return f"the simulator cannot compute {name}, which {lack}\n{_OWN_MODEL}"


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
