"""Runs the models' tests, and writes a few of each kernel's launches to kernel_table/samples.txt.

python -m tests.sim.models.record_samples
"""

import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest
import torch

from opspec.kernel_table import samples
from opspec.runtime.contracts.kinds import Role, is_aclnn
from opspec.sim import device, modelling
from opspec.target.dtypes import DTYPES

HEADER = """\
# Launches that the simulator's models compute, taken from the models' own tests.
# An aclop kernel's inputs go by position, and its outputs are `out0`, `out1` and so on.
# `python -m tests.sim.models.record_samples` writes this file.
"""
PER_KERNEL = 3
MOST_ELEMENTS = 1 << 16
MOST_INTEGERS = 96  # of a tensor whose values are written
MOST_FLOATS = 24
SHORT_NAMES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16"}


def dtype_name(dtype):
    name = str(dtype).removeprefix("torch.")
    return SHORT_NAMES.get(name, name)


def elements(tensor):
    """Those that random ones could not stand for: indices and counts, or floats that must not be negative."""
    if tensor.dtype in (torch.int32, torch.int64) and 0 < tensor.numel() <= MOST_INTEGERS:
        return tensor.flatten().tolist()
    if tensor.dtype in (torch.float32, torch.float16, torch.bfloat16) and 0 < tensor.numel() <= MOST_FLOATS:
        values = tensor.flatten().tolist()
        if all(0 <= value < 1e4 for value in values):
            return [float(f"{value:.2g}") for value in values]
    return None


def written(value, *, is_output=False):
    if isinstance(value, list):
        return f"[{', '.join(written(item, is_output=is_output) for item in value)}]"
    if isinstance(value, torch.dtype):
        return dtype_name(value)
    if isinstance(value, int) and value >= 1 << 63:
        return repr(value - (1 << 64))  # a negative `int` that was passed as a `uint64_t`
    if not isinstance(value, torch.Tensor):
        return repr(float(f"{value:.6g}") if isinstance(value, float) else value)
    if value.numel() and not vars(value)["acl_address"]:
        return written(value.tolist())  # an aclop kernel's input on the host
    text = f"{dtype_name(value.dtype)}{list(value.shape)}"
    if known := not is_output and elements(value):
        text = f"values({text}, {known})"
    return f"nz({text})" if modelling.acl_format(value) == "FRACTAL_NZ" else text


def mode_of(value):
    if isinstance(value, torch.Tensor):
        return f"{value.ndim} {value.is_floating_point()}"
    return repr(value) if value is None or isinstance(value, str | bool) else ""


def record(kernel, args):
    given = [(param, value) for param, value in zip(kernel.params, args, strict=True) if param.role is not Role.OUT]
    tensors = [each for _, value in given for each in torch.utils._pytree.tree_leaves(value) if torch.is_tensor(each)]
    parts = []
    for param, value in given:
        if not is_aclnn(kernel.name) and param.type.startswith("Tensor"):
            parts.append(written(value))
        elif value is not None:
            parts.append(f"{param.name}={written(value)}")
    outputs = [(param, value) for param, value in zip(kernel.params, args, strict=True) if param.role is Role.OUT]
    for position, (param, value) in enumerate(outputs):
        if value is not None:
            name = param.name if is_aclnn(kernel.name) else f"out{position}"
            parts.append(f"{name}={written(value, is_output=True)}")
    is_wrapped = any(
        DTYPES[str(each.dtype).removeprefix("torch.")].acl != modelling.acl_dtype(each) for each in tensors
    )
    return {
        "kernel": kernel.name,
        "text": ", ".join(parts),
        "mode": [mode_of(value) for _, value in given],
        "largest": max((each.numel() for each in tensors), default=0),
        # The plainest come first, and the smallest among those.
        "rank": [is_wrapped, bool(tensors) and tensors[0].numel() < 4, sum(each.numel() for each in tensors)],
    }


def chosen(launches):
    """The plainest, and then each time the one that is most unlike those before."""
    launches = sorted(launches, key=lambda launch: (launch["rank"], launch["text"]))
    kept = launches[:1]
    others = [launch for launch in launches if launch["rank"][:2] == kept[0]["rank"][:2]]

    def distance(launch):
        return min(sum(a != b for a, b in zip(launch["mode"], each["mode"], strict=True)) for each in kept)

    while len(kept) < PER_KERNEL and distance(farthest := max(others, key=distance)):
        kept.append(farthest)
    return kept


def main():
    compute = device.SimulatedDevice._compute
    with tempfile.NamedTemporaryFile("ab", buffering=0) as log:

        def compute_and_record(self, kernel, args, large):
            launch = record(kernel, args)
            failure = compute(self, kernel, args, large)
            if failure is None and launch["largest"] <= MOST_ELEMENTS:
                with open(log.name, "a") as file:
                    file.write(f"{json.dumps(launch)}\n")
            return failure

        device.SimulatedDevice._compute = compute_and_record  # The tests run in forks of this process.
        status = pytest.main(["-q", "-p", "no:xdist", str(Path(__file__).parent)])
        by_kernel = defaultdict(list)
        for launch in map(json.loads, Path(log.name).read_text().splitlines()):
            by_kernel[launch["kernel"]].append(launch)
    lines = [f"{name} | {launch['text']}\n" for name in sorted(by_kernel) for launch in chosen(by_kernel[name])]
    samples.FILE.write_text(HEADER + "".join(lines))
    sys.exit(status)


if __name__ == "__main__":
    main()
