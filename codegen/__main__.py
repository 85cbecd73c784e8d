"""Generates the built-in ops. The build runs this; users run the `opsmith` command."""

import argparse
import sys
from pathlib import Path

from . import SchemaError, load_library, render, write_files
from .rendering import TEMPLATES
from .selection import select


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m codegen", description=__doc__)
    parser.add_argument("schema", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--shards", type=int, default=1)
    parser.add_argument("--selection", type=Path, nargs="*", default=[], metavar="FILE")
    parser.add_argument("--depfile", type=Path, help="lists the generator's own files for Ninja")
    arguments = parser.parse_args()
    try:
        library = load_library(arguments.schema, None)
        if arguments.selection:
            library = select(library, arguments.selection)
    except SchemaError as error:
        print(error, file=sys.stderr)
        return 1
    write_files(arguments.output, render(library, arguments.shards))
    if arguments.depfile:
        sources = sorted([*TEMPLATES.parent.glob("*.py"), *TEMPLATES.iterdir()])
        listed = " ".join(map(_escape, sources))
        arguments.depfile.write_text(f"{_escape(arguments.output / 'ops.h')}: {listed}\n", "utf-8")
    return 0


def _escape(path: Path) -> str:
    return str(path).replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$")


if __name__ == "__main__":
    sys.exit(main())
