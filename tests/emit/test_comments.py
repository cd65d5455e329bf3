"""No path, licence or text changes how a generated file is read."""

import ast
import io
import json
import os
import re
import subprocess
import sys
import tokenize

import pytest

from opspec.lang.source_text import comment

# In UTF-7, `+ACI-` is a quote.
SPEC = """\
op: f
inputs:
  x: {dtype: [float32]}
outputs:
  y: {like: x}
op_api:
  steps: aclnnF(x, y)
checks:
  - require: x.ndim > 0
    message: "+ACI-, open(+ACI-ran+ACI-, +ACI-w+ACI-), +ACI- \\u202e"
reference: "y = x * len('a\\u2028b')"
"""
FOLDERS = [
    "coding=utf_7",
    "x\ncoding: utf_7\nimport os",
    "a\rb\x0c\u2028\u202e\x1b[2J",
    "a ?? */ \\",
    "<script>[x](y)",
    os.fsdecode(b"\xbc\xc6"),
]
HEADERS = ["-*- coding: utf-7 -*-", "Ours\nvim: set fileencoding=latin-1", "\0#!/bin/sh\n\\ \ntype: ignore"]


@pytest.mark.parametrize(("folder", "header"), [*((name, "") for name in FOLDERS), *(("a", text) for text in HEADERS)])
def test_every_file_is_read_as_it_was_written(workspace, folder, header):
    workspace.write(f"specs/{folder}/f.yaml", SPEC)
    workspace.write("pyproject.toml", f"[tool.opspec]\nheader = {json.dumps(header)}\n")
    assert "open(+ACI-ran" in workspace.run("show", "f", "--call", "x=f32[]", status=1)
    assert not (workspace.root / "ran").exists()
    for format in ("text", "json", "github"):
        assert workspace.run("check", "--format", format).replace("\n", "").isprintable()
    workspace.run("show", "--site", "site")
    assert "<script>[x]" not in (workspace.root / "site/ops/f.html").read_text()
    workspace.run("generate")
    files = workspace.generated()
    for name, data in files.items():
        if name.endswith(".py"):
            assert tokenize.detect_encoding(io.BytesIO(data).readline)[0] == "utf-8"
        if name.endswith(("/f.py", "/f.cpp", "OpApi.cpp")):
            notice = data.decode().partition("not this one.")[0].split("\n")
            assert all(line.startswith(("#", "//")) and line.isprintable() for line in notice)
            assert not any(line.endswith("\\") or line.startswith("#!") for line in notice)
    module = ast.parse(files["npu_ops/ops/f.py"], type_comments=True)
    assert not module.type_ignores
    assert "a\u2028b" in [node.value for node in ast.walk(module) if isinstance(node, ast.Constant)]
    assert r"\342\200\256" in files["op_plugin/ops/opapi/FKernelNpuOpApi.cpp"].decode()
    assert not re.search(r"(?<!\\)<script", files["docs/f.md"].decode())


@pytest.mark.parametrize("text", ["ruff: noqa", "flake8: noqa", "x # ruff: noqa: F401", "noqa"])
def test_a_comment_does_not_silence_a_linter(text):
    code = f"{comment(text, '#')}\nimport os  {comment(text, '#')}\n"
    done = subprocess.run(
        [sys.executable, "-m", "ruff", "check", "--isolated", "-"], input=code.encode(), capture_output=True
    )
    assert b"F401" in done.stdout and done.returncode == 1


@pytest.mark.parametrize("text", ["Copyright (c) 2025 华为. See https://a.example/b?c=d", "-*- coding: utf-8 -*-"])
def test_an_ordinary_licence_is_kept_as_it_is(text):
    assert comment(text, "#") == f"# {text}"


def test_a_comment_cannot_end_a_block_or_join_lines_in_cpp():
    assert comment("a */ b ??/\nc \\ \nNOLINTBEGIN", "//") == "// a * / b ??/.\n// c \\.\n// NO LINTBEGIN"


@pytest.mark.parametrize("start", ["# coding: utf-7\n", "#!/usr/bin/python\n # -*- coding=gbk -*-\n"])
def test_an_override_cannot_declare_another_encoding(workspace, start):
    workspace.write("specs/f.yaml", SPEC)
    workspace.write("mine/package/contract.py.j2", start + '{% include "builtin/package/contract.py.j2" %}')
    workspace.write("pyproject.toml", '[tool.opspec]\ntemplates = "mine"\n')
    assert "but generated files are UTF-8" in workspace.run("generate", status=1)


def test_reviewing_imports_nothing_from_the_project(workspace):
    workspace.write("specs/f.yaml", SPEC)
    for name in ("click", "yaml", "jinja2", "difflib", "generated/npu_ops/__init__", "specs/std/__init__"):
        workspace.write(f"{name}.py", "open('ran', 'w')")
    workspace.finish("show", "f", "--call", "x=f32[2]")
    workspace.finish("diff", ".")
    assert not (workspace.root / "ran").exists()
