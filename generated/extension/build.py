"""Build a generated folder into one shared library.

Each product is named after what it is made from, and enters the cache by a rename, so none is stale or partial:

    <cache>/<toolchain and support layer>/
        shared/                  the precompiled header, and the support layer's object and its flags for the link
        objects/<batch>.o        several ops, with a private copy of all that they call
        objects/<source>.o       a source of external functions, which all the ops share
        ops/<op's files>         a link to an object that holds that version of the op
        libraries/<ops>.so       or <ops>.o, for a project's own extension to link

An object exports only one registration function for each of its ops. When one op changes, it alone is compiled again,
and the link leaves the old version out by not naming its function.
"""

import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import object_file
from .blame import blame
from .project import EXTERNAL_FOLDER, BuildError, ExtensionSources, OpSources, digest, digest_files, write_files
from .steps import BuildStep, Progress, StepFailed, Workspace, batches, workspace
from .toolchain import Toolchain

# A translation unit costs as much as several ops before its first line, and its memory grows with its length.
BATCH_LIMIT = 40
# Adapters are mostly calls into torch, so -O2 would only compile them more slowly.
OP_OPTIMISATION = "-O1"
UNUSED_SECONDS = 14 * 24 * 3600
SUPPORT = "extension/support"
SIMULATE_EXTERNALS = "OPSPEC_SIMULATE_EXTERNALS"
_PRODUCTS = ("libraries/*.so", "libraries/*.o", "libraries/*.lock", "objects/*.o")


def build(
    project: ExtensionSources,
    toolchain: Toolchain,
    cache: Path,
    names: Sequence[str] | None,
    progress: Progress,
    *,
    as_object: bool = False,
) -> Path:
    """The library, or the object file, with the named ops (or all) and those that they need."""
    ops = project.closure(project.ops if names is None else names)
    keys = {op: _key(toolchain, op.name, project.files(project.closure([op.name]))) for op in ops}
    externals = {name: _key(toolchain, name, project.with_includes([name])) for name in _externals(ops, toolchain)}
    has_externals = any(name.startswith(EXTERNAL_FOLDER) for name in project.files(ops))
    link_flags = toolchain.external_link_flags() if has_externals else []
    recipe = [Path(__file__).with_name(name).read_bytes() for name in ("build.py", "toolchain.py")]
    store = cache / digest(toolchain.identity(), digest_files(project.support()), *recipe)
    library = store / "libraries" / f"{digest(*keys.values(), *externals.values(), *link_flags)}.so"
    if as_object:
        library = library.with_name(f"{digest(library.name, object_file.recipe())}.o")
    try:
        if not library.exists():
            _build_shared(project, toolchain, store, progress)
            with workspace(library, progress) as work:
                if not library.exists():
                    (work.folder / "store").symlink_to(store)
                    objects = _compile(project, toolchain, keys, work, progress)
                    _compile_externals(project, toolchain, externals, work, progress)
                    inputs = _link_inputs(toolchain, objects, list(externals.values()), work)
                    if as_object:
                        object_file.join_objects(toolchain, inputs, _exports(project), work).rename(library)
                    else:
                        _link(toolchain, inputs, link_flags, work).rename(library)
        library.touch()
        store.touch()
        _forget_unused(cache, store)
    except StepFailed as failure:
        raise blame(str(failure), project.root, ops) from None
    except OSError as error:
        raise BuildError(
            f"the build in {cache} failed: {error}", "check that it is writable and has 1 GB free"
        ) from None
    return library


def _key(toolchain: Toolchain, name: str, files: Mapping[str, bytes]) -> str:
    """A name for the version of an op or a source that these files make."""
    return digest(name, digest_files(files), *_flags_for_externals(toolchain, files))


def _flags_for_externals(toolchain: Toolchain, files: Mapping[str, bytes]) -> list[str]:
    """None for files that have no external function, so that every kind of build shares their objects."""
    flags = []
    if any(name.startswith(EXTERNAL_FOLDER) for name in files):
        flags += toolchain.external_flags()
    if toolchain.simulated and any(SIMULATE_EXTERNALS.encode() in content for content in files.values()):
        flags.append(f"-D{SIMULATE_EXTERNALS}")
    return flags


def _externals(ops: Sequence[OpSources], toolchain: Toolchain) -> list[str]:
    sources = {source for op in ops for source in op.externals}
    if not toolchain.simulated:
        sources.update(source for op in ops for source in op.device_externals)
    return sorted(sources)


def _build_shared(project: ExtensionSources, toolchain: Toolchain, store: Path, progress: Progress) -> None:
    shared = store / "shared"
    if shared.exists():
        return
    with workspace(shared, progress) as work:
        if shared.exists():
            return
        progress("Precompiling torch's headers and the support layer (once for all projects)")
        write_files(work.folder, project.support())
        compiler = [toolchain.compiler, *toolchain.header_flags(), *toolchain.code_flags(), "-I."]
        header = [*compiler, OP_OPTIMISATION, "-xc++-header", f"{SUPPORT}/prelude.h", "-o", f"{SUPPORT}/prelude.h.gch"]
        support = [*compiler, "-O2", "-c", f"{SUPPORT}/support.cpp", "-o", "support.o"]
        work.run([BuildStep("precompiled header", [header]), BuildStep("support layer", [support])], progress)
        write_files(work.folder, {"python_flags": _python_flags(work.folder / "support.o").encode()})
        work.folder.rename(shared)


def _python_flags(support: Path) -> str:
    """How to link what the support layer uses of Python, whose own symbols the interpreter supplies at load."""
    listed = subprocess.run(["nm", "--undefined-only", support], capture_output=True, text=True, check=True).stdout
    symbols = [word for word in listed.split() if word.startswith(("Py", "_Py"))]
    return "\n".join(f"-Wl,--ignore-unresolved-symbol={symbol}" for symbol in symbols)


def _compile(
    project: ExtensionSources, toolchain: Toolchain, keys: dict[OpSources, str], work: Workspace, progress: Progress
) -> dict[OpSources, str]:
    """Each op's batch, after compiling the ops that are in none."""
    store = work.folder / "store"
    for folder in ("ops", "objects"):
        (store / folder).mkdir(exist_ok=True)
    links = {op: (store / "ops" / key).resolve() for op, key in keys.items()}
    objects = {op: path.stem for op, path in links.items() if path.exists()}
    for batch in set(objects.values()):
        (store / "objects" / f"{batch}.o").touch()
    missing = [op for op in keys if op not in objects]
    if not missing:
        return objects

    progress(f"Compiling {len(missing)} of {len(keys)} ops")
    steps = []
    for members in batches(missing, BATCH_LIMIT):
        batch = digest(*(keys[op] for op in members))
        steps.append(_batch_step(project, toolchain, batch, members, work.folder))
        for op in members:
            objects[op] = batch
            # Linked before the object exists, so that a build that fails or is killed keeps its finished batches.
            (work.folder / keys[op]).symlink_to(f"../objects/{batch}.o")
            (work.folder / keys[op]).rename(store / "ops" / keys[op])
    work.run(steps, progress)
    return objects


def _batch_step(
    project: ExtensionSources, toolchain: Toolchain, batch: str, members: list[OpSources], folder: Path
) -> BuildStep:
    ops = project.closure(op.name for op in members)
    sources = [op.registration for op in ops] + [source for op in ops for source in op.sources]
    unit = "".join(f'#include "{source}"\n' for source in dict.fromkeys(sources))
    files = project.files(ops)
    write_files(folder, {**files, f"{batch}.cpp": unit.encode()})
    exports = []
    for op in members:
        entry = _entry(op, batch)
        exports += [f"--redefine-sym=opspec_register_{op.name}={entry}", f"--keep-global-symbol={entry}"]
    commands = [
        [*_compiler(toolchain, files), "-c", f"{batch}.cpp", "-o", f"{batch}.o"],
        # Without its groups, an inline function cannot be merged with an older version in another object.
        ["objcopy", "--remove-section=.group", *exports, f"{batch}.o"],
        ["mv", f"{batch}.o", "store/objects/"],
    ]
    first, *others = members
    description = f"{first.name} and {len(others)} more" if others else first.name
    return BuildStep(description, commands)


def _compiler(toolchain: Toolchain, files: Mapping[str, bytes]) -> list[str]:
    """The start of the command that compiles these files, on top of the precompiled header."""
    includes = [
        "-I.",
        "-Istore/shared",
        "-Istore/shared/extension/include",
        f"-includestore/shared/{SUPPORT}/prelude.h",
    ]
    flags = [*toolchain.header_flags(), *toolchain.code_flags(), OP_OPTIMISATION, "-pipe", "-fmax-errors=5"]
    return [toolchain.compiler, *flags, *includes, *_flags_for_externals(toolchain, files)]


def _compile_externals(
    project: ExtensionSources, toolchain: Toolchain, keys: Mapping[str, str], work: Workspace, progress: Progress
) -> None:
    """Each is a translation unit of its own, as its author wrote it, so its state exists once in the library."""
    steps = []
    for source, key in keys.items():
        product = work.folder / "store" / "objects" / f"{key}.o"
        if product.exists():
            product.touch()
            continue
        files = project.with_includes([source])
        write_files(work.folder, files)
        compile_it = [*_compiler(toolchain, files), "-c", source, "-o", product.name]
        description = source.removeprefix(EXTERNAL_FOLDER)
        steps.append(BuildStep(description, [compile_it, ["mv", product.name, "store/objects/"]]))
    if steps:
        work.run(steps, progress)


def _link_inputs(
    toolchain: Toolchain, objects: dict[OpSources, str], externals: list[str], work: Workspace
) -> list[str]:
    """Compiles the table of the ops, and gives the arguments that name every object."""
    entries = "".join(f"OPSPEC_ENTRY({_entry(op, batch)})\n" for op, batch in objects.items())
    inputs = "".join(f"store/objects/{name}.o\n" for name in (*sorted(set(objects.values())), *externals))
    write_files(work.folder, {"entries.inc": entries.encode(), "inputs": inputs.encode()})
    table = [toolchain.compiler, "-xc", "-fPIC", "-I.", "-c", f"store/shared/{SUPPORT}/entries.c", "-o", "entries.o"]
    work.run([BuildStep("table of ops", [table])], lambda _: None)
    return ["entries.o", "@inputs", "store/shared/support.o"]


def _link(toolchain: Toolchain, inputs: list[str], flags: list[str], work: Workspace) -> Path:
    link = [toolchain.compiler, *inputs, *toolchain.link_flags(), "@store/shared/python_flags"]
    link += [f"-Wl,--version-script=store/shared/{SUPPORT}/exports.map", *flags, "-o", "library.so"]
    work.run([BuildStep("link", [link])], lambda _: None)
    return work.folder / "library.so"


def _exports(project: ExtensionSources) -> list[str]:
    """The functions that the package calls."""
    return re.findall(r"(opspec_\w+);", project.support()[f"{SUPPORT}/exports.map"].decode())


def _entry(op: OpSources, batch: str) -> str:
    """The name under which the batch's object exports the op's registration function."""
    return f"opspec_{batch}_{op.name}"


def _forget_unused(cache: Path, store: Path) -> None:
    oldest = time.time() - UNUSED_SECONDS
    for other in cache.iterdir():
        if other.stat().st_mtime < oldest:
            shutil.rmtree(other, ignore_errors=True)
    for product in (path for pattern in _PRODUCTS for path in store.glob(pattern)):
        if product.stat().st_mtime < oldest:
            product.unlink(missing_ok=True)
