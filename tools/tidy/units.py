"""What clang-tidy must compile to cover some files."""

import json
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

# Every shard instantiates the same engine, so one covers its headers.
_SHARD = "cuda_0.cu"
# Without it, a file that does not include what it uses is found.
_PRECOMPILED = re.compile(r" -fpch-preprocess| -include(-pch)? \S*precompiled\.h\S*")


@dataclass(frozen=True)
class Unit:
    path: Path
    # clang-tidy cannot follow nvcc's commands, so it sees a kernel through the shim's wrapper.
    checked: Path
    flags: tuple[str, ...]


def find_units(build: Path, files: Collection[Path]) -> list[Unit]:
    """One for each file that the build compiles, though it may do so twice."""
    has_device_headers = any(file.suffix == ".cuh" for file in files)
    units: dict[Path, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = (build / entry["file"]).resolve()
        if path.suffix != ".cpp":
            continue
        checked = _checked_file(path, build)
        if checked in files or (has_device_headers and checked.name == _SHARD):
            units.setdefault(path, Unit(path, checked, _flags(entry["command"])))
    return [*units.values()]


def _checked_file(path: Path, build: Path) -> Path:
    if path.is_relative_to(build) and path.name.endswith("_cu.cpp"):
        (included,) = re.findall(r'#include "(.*)"', path.read_text())
        folder = build / "generated" if Path(included).name == included else path.parent
        return (folder / included).resolve()
    return path


def _flags(command: str) -> tuple[str, ...]:
    """Meson's commands are the compiler, the flags, and from -MD on the names of files."""
    words = shlex.split(_PRECOMPILED.sub("", command))
    start = next(index for index, word in enumerate(words) if word.startswith("-"))
    return tuple(words[start : words.index("-MD")])
