"""`build` and the edit loop against plain compilation of the same sources."""

from __future__ import annotations

import shutil
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from os import sched_getaffinity
from pathlib import Path

from measure import OPSPEC, medians, row, run

from opspec.build import intree
from opspec.build.extension import toolchain
from opspec.host import vendor
from opspec.host.cache import cache_dir

_EDITED = "npu_deep_norm_backward"


def against_plain_builds(catalogue: Path, adapters: Path | None, scratch: Path) -> None:
    run([*OPSPEC, "generate"], catalogue)
    generated, wheel, torch = (
        catalogue / "generated",
        vendor.locate() / "torch_npu/include",
        vendor.torch_folder() / "include",
    )
    interfaces = scratch / "interfaces"
    if failure := intree.write_interfaces(toolchain(), generated / intree.TABLE, interfaces / "op_plugin"):
        raise SystemExit(failure)
    plugin = wheel / "third_party/op-plugin"
    folders = [interfaces, generated, wheel, plugin, plugin / "op_plugin/include", wheel / "third_party/acl/inc"]
    folders += [torch, torch / "torch/csrc/api/include", sysconfig.get_path("include"), intree.NOT_IN_WHEEL]

    def plain(source: Path) -> float:
        flags = ["-std=c++20", "-O2", "-fPIC", "-DCURRENT_VERSION=V2R13", *(f"-I{folder}" for folder in folders)]
        return run(
            [vendor.compiler(), *flags, "-c", str(source), "-o", str(scratch / f"{source.stem}.o")], scratch
        ).seconds

    (scratch / "cold").mkdir()
    (scratch / "cold/vendor").symlink_to(cache_dir() / "vendor")
    ours = run([*OPSPEC, "build"], catalogue, {"OPSPEC_CACHE": str(scratch / "cold")}).seconds
    shutil.rmtree(scratch / "cold")
    sources, start = sorted(generated.glob("op_plugin/ops/*/*.cpp")), time.perf_counter()
    with ThreadPoolExecutor(len(sched_getaffinity(0))) as pool:
        list(pool.map(plain, sources))
    row(
        f"`build` of the catalogue, cold, against its {len(sources)} files one by one",
        ours,
        time.perf_counter() - start,
        0.3,
    )

    def edit_and_test() -> float:
        spec = catalogue / "specs" / f"{_EDITED}.yaml"
        text = spec.read_text("utf-8")
        spec.write_text(f"{text}checks: [{{require: alpha != {time.time()}}}]\n", "utf-8")
        seconds = run([*OPSPEC, "test", _EDITED, "--tier", "device", "--soc", "A2"], catalogue).seconds
        spec.write_text(text, "utf-8")
        return seconds

    adapter = (
        adapters / f"op_api_{_EDITED}.cpp"
        if adapters
        else generated / "op_plugin/ops/opapi/DeepNormBackwardKernelNpuOpApi.cpp"
    )
    times = medians({"ours": edit_and_test, "plain": lambda: plain(adapter)}, 3)
    row("Edit a spec and `test` it on one SoC, against g++ on one adapter", times["ours"], times["plain"], 1)
