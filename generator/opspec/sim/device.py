"""The simulated device: a thread that checks, records and computes the launches that the stand-in hands it.

A thread of its own keeps the caller's autocast, grad and dispatch modes away from the models.
"""

import atexit
import gc
import os
import sys
import threading
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from operator import getitem
from pathlib import Path

import torch

from opspec.sim import bridge, modelling, openmp, prototypes
from opspec.sim.arguments import BoundCall, bind_call
from opspec.sim.kernels import LaunchRefused
from opspec.sim.known import KnownKernel, KnownKernels
from opspec.sim.modelling import Unmodelled
from opspec.sim.records import RecordedLaunch
from opspec.sim.requests import Precedent, RequestKind, read_call
from opspec.sim.settings import SimulatorSettings, TraceFormat
from opspec.sim.values import model_value
from opspec.target.env import Env

_OWN_MODEL = "help: give it `params` and a `model` in specs/kernels/, or trace it without values"
_MOST_PREPARED = 1 << 12
_ACCEPTED = RequestKind.ACCEPTED.encode()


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

    args: Sequence[object] = ()
    refusal: str | None = None  # for the record
    failure: str | None = None  # for the caller, unless a recording has asked not to see it


class SimulatedDevice:
    def __init__(self, settings: SimulatorSettings, known: KnownKernels) -> None:
        self.settings = settings
        self.kernels = known
        self.recordings: list[Recording] = []
        self.model_failures = 0  # the launches so far whose outputs a failing model has left unwritten
        self.pid = os.getpid()
        self._native = sys.modules["torch_npu"]._C
        self._prepared = lru_cache(_MOST_PREPARED)(self._prepare)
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
        next_request = bridge.library().sim_next_request
        torch.set_grad_enabled(False)
        failure, precedent = None, Precedent.NONE
        while True:
            request = next_request(failure.encode(errors="replace") if failure else b"", precedent)
            # Garbage may hold NPU tensors. Freeing one takes a lock that a caller may hold as it waits for this thread.
            collecting = gc.isenabled()
            gc.disable()
            try:
                failure, precedent = self._handle(request)
            except BaseException:  # The caller would wait for ever if this thread ended.
                failure, precedent = f"the simulator failed:\n{traceback.format_exc()}", Precedent.NONE
            if collecting:
                gc.enable()

    def _handle(self, request: bytes) -> tuple[str | None, Precedent]:
        """The failure that the caller is to see, if any."""
        if request.startswith(_ACCEPTED) and not self.recordings and self.settings.trace is None:
            return self._compute(*self._prepared(request)), Precedent.NONE

        word, *fields = request.split(b"\t")
        kind = RequestKind(word.decode())
        sent = read_call(kind, fields)
        kernel = self.kernels.get(sent["name"])
        call = bind_call(sent, kernel)
        admission = self._admit(call, kernel, None if kind is RequestKind.ACLOP else fields[1:])
        if kind is RequestKind.CHECK:
            if admission.failure:
                self._drain()  # The refusal is recorded after the launches that were made before it.
            computable = admission.refusal is None and kernel is not None and kernel.model is not None
            return admission.failure, kernel.precedent if kernel and computable else Precedent.NONE
        cached, workspace = sent.get("cached", False), sent.get("workspace", 0)
        self._log(RecordedLaunch(call.name, call.args, admission.refusal, cached, workspace))
        if kind is RequestKind.REFUSED:
            return None, Precedent.NONE
        if admission.refusal or kernel is None or not self._runs_models:
            return admission.failure, Precedent.NONE
        return self._compute(kernel, admission.args, openmp.is_large(admission.args)), Precedent.NONE

    @cached_property
    def _team(self) -> openmp.Team:
        return openmp.Team()

    @property
    def _needs_values(self) -> bool:
        return self.settings.values and all(recording.values for recording in self.recordings)

    @property
    def _enforces_refusals(self) -> bool:
        return all(recording.refusals for recording in self.recordings)

    @property
    def _runs_models(self) -> bool:
        return all(recording.models for recording in self.recordings)

    def _prepare(self, request: bytes) -> tuple[KnownKernel, Sequence[object], bool]:
        """What `_compute` needs, for a call that has been accepted."""
        _, name, *texts = request.split(b"\t")
        kernel = self.kernels.get(name.decode())
        assert kernel is not None
        args = tuple(map(getitem, kernel.caches, texts))
        return kernel, args, openmp.is_large(args)

    def _admit(self, call: BoundCall, kernel: KnownKernel | None, texts: Sequence[bytes] | None) -> _Admission:
        args: dict[str, object] = {}
        reason = call.fault
        if kernel is not None and reason is None:
            try:
                args = _model_arguments(call, kernel, texts)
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
        return _Admission(list(args.values()))

    def _compute(self, kernel: KnownKernel, args: Sequence[object], large: bool) -> str | None:
        self.kernels.used.add(kernel.name)
        self._team.fit(large)
        try:
            if kernel.model is not None:
                kernel.model(args)
            return None
        except Unmodelled as mode:
            failure = f"the model of {kernel.name} leaves out {mode}\n{_OWN_MODEL}"
        except Exception as error:
            failure = f"the model of {kernel.name} failed with {_describe(error)}"
        self.model_failures += 1
        return failure if self._needs_values else None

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
            library.sim_declare((settings.prototypes / prototypes.ALL).read_bytes())
            # An adapter looks for a newer SoC's kernel, and takes its usual way if that is not there.
            lacking = (settings.prototypes / settings.env.family).read_text().split()
            library.sim_withhold(",".join(name for name in lacking if name not in known.own).encode())
        own = {name: kernel.params for name, kernel in known.own.items() if prototypes.is_op_api(name)}
        library.sim_declare(prototypes.declarations(own))
    except Exception as error:
        library.sim_fail(f"cannot load the kernels in {settings.kernels}: {_describe(error)}".encode())
        return
    package = Path(sys.modules["torch_npu"].__path__[0])
    if os.environ.get("PYTORCH_NO_NPU_MEMORY_CACHING", "0") == "0" and not bridge.watch_allocator(package):
        library.sim_fail(b"this torch_npu's allocator cannot be simulated; set PYTORCH_NO_NPU_MEMORY_CACHING=1")
        return
    running = SimulatedDevice(settings, known)
    modelling.running.env = running.env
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


def _model_arguments(call: BoundCall, kernel: KnownKernel, texts: Sequence[bytes] | None) -> dict[str, object]:
    """`texts` are an aclnn call's arguments as they were sent."""
    args = {}
    for position, param in enumerate(kernel.params):
        try:
            if texts is None:
                args[param.name] = model_value(call.sent[param.name], aclop=True)
            else:
                args[param.name] = kernel.caches[position][texts[position]]
        except LaunchRefused as error:
            raise LaunchRefused(f"`{param.name}` {error}") from None
    return args


def _no_model(name: str, kernel: KnownKernel | None) -> str:
    lack = "is not declared" if kernel is None else "has no model"
    return f"the simulator cannot compute {name}, which {lack}\n{_OWN_MODEL}"


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
