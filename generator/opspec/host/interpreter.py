"""Starts another Python."""

# What `-P -m` does from Python 3.11 on.
_RUN_MODULE = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "import runpy; runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)


def module_arguments(module: str) -> list[str]:
    """Python's arguments for running a module. The current folder stays off the path, where it could hide others."""
    return ["-c", _RUN_MODULE, module]
