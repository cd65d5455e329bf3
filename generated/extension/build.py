"""Build a generated folder into one shared library.

Each product is named after what it is made from, and enters the cache by a rename, so none is stale or partial:

    <cache>/<toolchain and support layer>/
        shared/                  the precompiled header and the support layer's object
        objects/<batch>.o        several ops, with a private copy of all that they call
        ops/<op's files>         a link to an object that holds that version of the op
        libraries/<ops>.so

An object exports only one registration function for each of its ops. When one op changes, it alone is compiled again,
and the link leaves the old version out by not naming its function.
"""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from .blame import blame
from .project import BuildError, ExtensionSources, OpSources, digest, digest_files, write_files
from .steps import BuildStep, Progress, StepFailed, Workspace, batches, workspace
from .toolchain import Toolchain

# A translation unit costs as much as several ops before its first line, and its memory grows with its length.
BATCH_LIMIT = 40
# Adapters are mostly calls into torch, so -O2 would only compile them more slowly.
OP_OPTIMISATION = "-O1"
UNUSED_SECONDS = 14 * 24 * 3600
SUPPORT = "extension/support"


def build(
    project: ExtensionSources, toolchain: Toolchain, cache: Path, names: Sequence[str] | None, progress: Progress
) -> Path:
    """The library with the named ops (or all) and those that they need."""
    ops = project.closure(project.ops if names is None else names)
    keys = {op: _key(project, op) for op in ops}
    recipe = [Path(__file__).with_name(name).read_bytes() for name in ("build.py", "toolchain.py")]
    store = cache / digest(toolchain.identity(), digest_files(project.support()), *recipe)
    library = store / "libraries" / f"{digest(*keys.values())}.so"
    try:
        if not library.exists():
            _build_shared(project, toolchain, store, progress)
            with workspace(library, progress) as work:
                if not library.exists():
                    (work.folder / "store").symlink_to(store)
                    objects = _compile(project, toolchain, keys, work, progress)
                    _link(toolchain, objects, work).rename(library)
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


def _key(project: ExtensionSources, op: OpSources) -> str:
    """A name for this version of the op, which changes with its files and those of the ops that it calls."""
    files = project.files(project.closure([op.name]))
    return digest(op.name, digest_files(files))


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
        work.folder.rename(shared)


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
    write_files(folder, {**project.files(ops), f"{batch}.cpp": unit.encode()})
    includes = [
        "-I.",
        "-Istore/shared",
        "-Istore/shared/extension/include",
        f"-includestore/shared/{SUPPORT}/prelude.h",
    ]
    flags = [*toolchain.header_flags(), *toolchain.code_flags(), OP_OPTIMISATION, "-pipe", "-fmax-errors=5", *includes]
    exports = []
    for op in members:
        entry = _entry(op, batch)
        exports += [f"--redefine-sym=opspec_register_{op.name}={entry}", f"--keep-global-symbol={entry}"]
    commands = [
        [toolchain.compiler, *flags, "-c", f"{batch}.cpp", "-o", f"{batch}.o"],
        # Without its groups, an inline function cannot be merged with an older version in another object.
        ["objcopy", "--remove-section=.group", *exports, f"{batch}.o"],
        ["mv", f"{batch}.o", "store/objects/"],
    ]
    first, *others = members
    description = f"{first.name} and {len(others)} more" if others else first.name
    return BuildStep(description, commands)


def _link(toolchain: Toolchain, objects: dict[OpSources, str], work: Workspace) -> Path:
    entries = "".join(f"OPSPEC_ENTRY({_entry(op, batch)})\n" for op, batch in objects.items())
    inputs = "".join(f"store/objects/{batch}.o\n" for batch in sorted(set(objects.values())))
    write_files(work.folder, {"entries.inc": entries.encode(), "inputs": inputs.encode()})
    support = f"store/shared/{SUPPORT}"
    table = [toolchain.compiler, "-xc", "-fPIC", "-I.", "-c", f"{support}/entries.c", "-o", "entries.o"]
    link = [toolchain.compiler, "entries.o", "@inputs", "store/shared/support.o", *toolchain.link_flags()]
    link += [f"-Wl,--version-script={support}/exports.map", "-o", "library.so"]
    work.run([BuildStep("link", [table, link])], lambda _: None)
    return work.folder / "library.so"


def _entry(op: OpSources, batch: str) -> str:
    """The name under which the batch's object exports the op's registration function."""
    return f"opspec_{batch}_{op.name}"


def _forget_unused(cache: Path, store: Path) -> None:
    oldest = time.time() - UNUSED_SECONDS
    for other in cache.iterdir():
        if other.stat().st_mtime < oldest:
            shutil.rmtree(other, ignore_errors=True)
    for product in (*store.glob("libraries/*.so"), *store.glob("libraries/*.lock"), *store.glob("objects/*.o")):
        if product.stat().st_mtime < oldest:
            product.unlink(missing_ok=True)
