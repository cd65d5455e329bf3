"""`opspec build --adapters`, on sources that are quick to compile. tests/testing/test_against.py runs real ones."""

import shutil

import pytest

from opspec.build.adapters.sources import Installed, Tree
from opspec.build.adapters.stand_ins import headers_for

# A header of torch's that includes next to nothing.
TORCH = "#include <torch/version.h>\n"


@pytest.fixture
def choose(workspace, tmp_path):
    for name in ("installed/torch/version.h", "installed/ops.h", "standard/math.h"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()

    def choose(files):
        for name, text in files.items():
            workspace.write(name, text)
        return Tree(
            [workspace.root], [], Installed([tmp_path / "installed", tmp_path / "standard"], [tmp_path / "standard"])
        ).choose()

    return choose


def names(units):
    return [unit.source.name for unit in units]


def test_a_folder_gives_its_adapters_and_their_plain_helpers(choose):
    chosen = choose(
        {
            "binding.cpp": '#include "common.h"\n#include "ops/part.cpp"\n#include "sizes.h"\n',
            "common.h": b"\xef\xbb\xbf" + TORCH.replace("\n", "\r\n").encode() + "// 注释".encode("gbk"),
            "ops/part.cpp": TORCH,
            "ops/commented.cpp": f"/*\n{TORCH}*/\n// {TORCH}",
            "host/sizes.h": "",
            "host/sizes.cpp": '#include "sizes.h"\n#include "rounding.h"\n',
            "host/rounding.h": "",
            "host/rounding.cpp": '#include "rounding.h"\n',
            "kernel/add.cpp": '#include "sizes.h"\n#include "kernel_operator.h"\n',
            "tests/test_ops.cpp": TORCH,
            "third_party/other/binding.cpp": TORCH,
            "generated/.opspec-manifest.json": "{}",
            "generated/op.cpp": TORCH,
        }
    )
    assert names(chosen.adapters) == ["binding.cpp"]
    assert names(chosen.helpers) == ["sizes.cpp", "rounding.cpp"]


def test_a_header_is_taken_from_the_nearest_folder_that_has_it(choose, workspace):
    files = {"a/src/op.cpp": f'{TORCH}#include "util/tiles.h"\n#include "gemm.h"\n', "third_party/blas/gemm.h": ""}
    (unit,) = choose(files | {"a/include/util/tiles.h": "int a;", "b/util/tiles.h": "int b;"}).adapters
    assert unit.folders == [workspace.root / "a/include", workspace.root / "third_party/blas"]
    assert not unit.rivals and not unit.missing


def test_a_teams_header_comes_before_the_wheels_and_after_the_standard_one(choose, workspace):
    files = {"include/ops.h": "", "kernel/math.h": "", "fakes/torch/version.h": ""}
    (unit,) = choose(files | {"op.cpp": f'{TORCH}#include "math.h"\n#include "ops.h"\n'}).adapters
    assert unit.folders == [workspace.root / "include"]


def test_no_stand_in_lies_outside_its_folder_or_answers_has_include(choose):
    text = '#include "../gone.h"\n#include "/gone.h"\n#if __has_include(<maybe.h>)\n#include <maybe.h>\n#endif\n'
    (unit,) = choose({"op.cpp": f'{TORCH}{text}#include "graph/types.h"\n'}).adapters
    assert headers_for(unit) == {"graph/types.h": b""}


def library_of(output):
    return output.splitlines()[-1]


def test_the_cache_follows_the_content_and_the_defines(needs_device, workspace, tmp_path):
    workspace.write(
        "csrc/op.cpp", f'{TORCH}#define HEADER "value.h"\n#include HEADER\n#include "half.h"\n// {tmp_path}\n'
    )
    workspace.write("csrc/value.h", "#define VALUE (2 * FACTOR)\n")
    workspace.write("csrc/half.h", 'extern "C" __attribute__((visibility("default"))) int value() { return VALUE; }')

    def build(folder, factor):
        output = workspace.run("build", "--adapters", folder, "-D", f"FACTOR={factor}")
        return library_of(output), "Compiling" in output

    first, compiled = build("csrc", 3)
    assert compiled
    shutil.copytree(workspace.root / "csrc", workspace.root / "a copy")
    assert build("a copy", 3) == (first, False)
    assert build("csrc", 4)[0] != first
    workspace.edit("csrc/value.h", "2 *", "5 *")
    assert build("csrc", 3)[0] != first


def test_a_source_that_needs_cann_is_left_out_and_its_functions_become_stubs(needs_device, workspace):
    workspace.write(
        "csrc/op.cpp", f"{TORCH}namespace shop {{ int tiles(int); }}\nint op() {{ return shop::tiles(1); }}\n"
    )
    workspace.write("csrc/tiling.cpp", f'{TORCH}#include "register/tiling.h"\nge::Shape shape;\n')
    for _ in range(2):  # A cached build says the same.
        output = workspace.run("build", "--adapters", "csrc")
        assert "csrc/tiling.cpp is left out: it lacks register/tiling.h" in output
        assert "(1 function): shop::tiles" in output


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"op.cpp": f"{TORCH}int size = BLOCK;\n"}, ["csrc/op.cpp:2:12: error: 'BLOCK'", "`-D NAME[=VALUE]`"]),
        (
            {"op.cpp": f'{TORCH}#include "shapes.h"\nShape shape;\n'},
            ["csrc/op.cpp does not", "includes shapes.h", "`-I"],
        ),
        ({"a.cpp": f"{TORCH}int twice;", "b.cpp": f"{TORCH}int twice = 1;"}, ["csrc/a.cpp", "csrc/b.cpp", "of one"]),
        ({"op.cpp": f'{TORCH}#include "x.h"', "a/x.h": "int a;", "b/x.h": "int b;"}, ["differs in csrc/a, csrc/b"]),
        ({"kernel.cpp": "int x;"}, ["no C++ source in csrc includes a header of torch"]),
    ],
)
def test_an_error_names_the_file_and_what_to_pass(needs_device, workspace, files, words):
    for name, text in files.items():
        workspace.write(f"csrc/{name}", text)
    output = workspace.run("build", "--adapters", "csrc", status=1)
    assert all(each in output for each in words), output


@pytest.mark.parametrize("args", [["--adapters"], ["specs"], ["-D", "X"], ["--adapters", "--sanitize", "specs"]])
def test_options_that_do_not_go_together(workspace, args):
    assert "--adapters" in workspace.run("build", *args, status=2)


def test_a_define_needs_a_name(workspace):
    assert "'=1' is not NAME" in workspace.run("build", "--adapters", "specs", "-D", "=1", status=2)
