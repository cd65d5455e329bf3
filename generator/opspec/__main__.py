import sys

# `python -m` puts the current folder first on the path, where a stranger's `click.py` would stand in for the library.
if not getattr(sys.flags, "safe_path", sys.flags.isolated):
    del sys.path[0]

from opspec.cli.main import main

main(prog_name="opspec")
