"""The generated ops as an object file, for a build that is not written in Python."""

import argparse
import sys
from pathlib import Path

from ..project import BuildError
from . import libraries, write_object


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m extension.embedding", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("object", help="compile the ops into FILE").add_argument("file", metavar="FILE", type=Path)
    commands.add_parser("libraries", help="print the libraries to link it with, one on each line")
    arguments = parser.parse_args()
    try:
        if arguments.command == "object":
            write_object(arguments.file)
        else:
            print(*libraries(), sep="\n")
    except (BuildError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
