"""The opsmith command of a build without the Python package: all that a C++ project needs."""

import argparse
import sys
from pathlib import Path

from . import SchemaError, generate, load_library

_BUILTINS = Path(__file__).parent.parent / "ops.yaml"


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="opsmith",
        description="Turns a YAML schema of tensor ops into sources.",
        epilog="The other commands come with the Python package.",
    )
    commands = parser.add_subparsers(metavar="COMMAND", dest="command", required=True)
    check = commands.add_parser("check", help="report the mistakes in a schema")
    gen = commands.add_parser("gen", help="write the sources that a schema stands for")
    for command in (check, gen):
        command.add_argument("schema", metavar="FILE", type=Path)
    gen.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    args = parser.parse_args()
    try:
        if args.command == "gen":
            generate(args.schema, _BUILTINS, args.output)
        else:
            load_library(args.schema, _BUILTINS)
    except SchemaError as error:
        print(error, file=sys.stderr)
        return 1
    except OSError as error:
        print(f"opsmith: error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
