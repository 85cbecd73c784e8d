"""usage: tidy_units.py BUILD OUTPUT FILE...

Prints the units that clang-tidy must check to cover the files, each ended by a null character.
Their commands go in the folder OUTPUT: one for each, though the build may compile it twice.
"""

import json
import re
import sys
from pathlib import Path

# Every shard instantiates the same engine, so one covers its headers.
_SHARD = "cuda_0.cu"
# Without it, a file that does not include what it uses is found.
_PRECOMPILED = re.compile(r" -fpch-preprocess| -include(-pch)? \S*precompiled\.h\S*")


def checked_file(unit: Path, build: Path) -> Path:
    """clang-tidy cannot follow nvcc's commands, so it sees kernels through the shim's wrappers."""
    if unit.is_relative_to(build) and unit.name.endswith("_cu.cpp"):
        (included,) = re.findall(r'#include "(.*)"', unit.read_text())
        return (unit.parent / included).resolve()
    return unit


def main() -> None:
    build, output, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    has_device_headers = any(file.suffix == ".cuh" for file in files)
    commands = {}
    for command in json.loads((build / "compile_commands.json").read_text()):
        unit = (build / command["file"]).resolve()
        if unit.suffix != ".cpp":
            continue
        file = checked_file(unit, build)
        if file in files or (has_device_headers and file.name == _SHARD):
            command["command"] = _PRECOMPILED.sub("", command["command"])
            commands.setdefault(unit, command)
    output.mkdir(exist_ok=True)
    (output / "compile_commands.json").write_text(json.dumps([*commands.values()]))
    print("".join(f"{unit}\0" for unit in commands), end="")


if __name__ == "__main__":
    main()
