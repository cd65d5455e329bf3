"""What `verify` makes of two runs, without a device."""

import contextlib
import mmap
from types import SimpleNamespace

import pytest

from opspec.sim.records import RecordedLaunch
from opspec.testing.harness.common import generators
from opspec.testing.harness.verify.differences import differences
from opspec.testing.harness.verify.traces import MAX_CALL_BYTES, CallTrace, Tracer, bounded_memory


def trace_of(*kernels):
    return CallTrace({}, launches=[RecordedLaunch(kernel, {}) for kernel in kernels])


@pytest.mark.parametrize(
    ("extra", "cause"),
    [(["Transpose"], "extra copies"), (["Identity", "Transpose"], "extra copies"), (["Identity", "Cast"], "")],
)
def test_a_copy_out_of_an_internal_format_is_a_copy(extra, cause):
    found = differences(trace_of("Neg", *extra), trace_of("Neg"), [])
    assert {each.name: each.cause for each in found} == {f"extra {kernel}": cause for kernel in extra}


@pytest.mark.parametrize(
    ("launch", "model_fails", "has_values"),
    [
        (RecordedLaunch("Cast", {}), False, True),
        (RecordedLaunch("Cast", {}), True, False),
        (RecordedLaunch("Cast", {}, refused="no such dtype"), False, False),
        (RecordedLaunch("Unmodelled", {}), False, False),
    ],
)
def test_a_run_has_values_only_if_every_launch_computed_them(monkeypatch, launch, model_fails, has_values):
    monkeypatch.setattr(generators, "states", lambda given, device: {})
    device = SimpleNamespace(
        model_failures=3,
        has_model=lambda kernel: kernel == "Cast",
        record=lambda **options: contextlib.nullcontext([launch]),
    )

    def call():
        device.model_failures += model_fails
        return {}

    trace = Tracer(device, contextlib.nullcontext).run("a call", {}, call, models=True)
    assert trace.error is None and trace.has_values == has_values


def test_a_call_cannot_take_all_the_memory():
    def reserve(size):
        mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ).close()

    with bounded_memory():
        reserve(MAX_CALL_BYTES // 2)
        with pytest.raises(OSError):
            reserve(2 * MAX_CALL_BYTES)
    reserve(2 * MAX_CALL_BYTES)
