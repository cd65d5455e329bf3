"""Runs in a simulated process with failing_kernel.c. Our abs must fail as the vendor's does."""

import os

import probe_ops  # noqa: F401
import torch

from opspec.sim import session

LINK = "UB LINK ERROR" if session.env().family == "Ascend950" else "HCCS LINK ERROR"
# The status, CANN's text, and then the error and the words that it must have.
FAILURES = [
    (161002, "EZ1001: bad shape", RuntimeError, ["call aclnnAbs failed", "error code is 161002", "EZ1001: bad shape"]),
    (561103, "EL0004: no memory", torch.OutOfMemoryError, ["error code is 561103", "EL0004: no memory"]),
    (561103, "Failed to allocate 9 GB", torch.OutOfMemoryError, ["Failed to allocate 9 GB"]),
    (100003, "a file", RuntimeError, ["[Error]: Invalid file."]),
    (107022, "Failed to allocate, as it stopped", RuntimeError, ["NPU function error: FORCE STOP"]),
    (507054, "ecc at time us= 1234.", RuntimeError, ["NPU function error: HBM MULTI BIT ECC ERROR.", "time is 1234"]),
    (507055, "memory", RuntimeError, ["NPU function error: SUSPECT MEM ERROR, error code is 507055"]),
    (507056, "link", RuntimeError, [f"NPU function error: {LINK}"]),
    (507057, "remote", RuntimeError, ["NPU function error: SUSPECT REMOTE ERROR"]),
    (507904, "retry", RuntimeError, ["NPU function error: HCCL OP RETRY FAILED"]),
]
QUEUED = os.environ["TASK_QUEUE_ENABLE"] != "0"
x = torch.ones(1).npu()


def failure(op, call, status, text):
    os.environ.update(FAIL_IN=call, FAIL_STATUS=str(status), FAIL_TEXT=text)
    try:
        op(x).cpu()
    except RuntimeError as error:
        return error
    raise AssertionError(f"{op} did not raise for {status} in {call}")


for call in ["plan"] if QUEUED else ["plan", "run"]:
    for status, text, kind, words in FAILURES:
        for op in (torch.abs, torch.ops.probe_ops.abs):
            error = failure(op, call, status, text)
            assert type(error) is kind, (op, call, error)
            assert all(part in str(error) for part in words), (op, call, error)
if QUEUED:  # The queue stays broken after a failure, so this comes last.
    assert type(failure(torch.ops.probe_ops.abs, "run", 561103, "EL0004: no memory")) is torch.OutOfMemoryError
print("passed", flush=True)
