"""Builds a user's library: generates its sources, compiles what changed, and publishes it."""

import fcntl
import filecmp
import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from .. import sysconfig
from .._codegen import Library, render, write_files
from .errors import CommandError
from .explain import explain_failure
from .ninja import describe_build, run_ninja

_SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx")

# These two spend their time on the same headers, so they compile as one, beside the SIMD kernels.
_TABLES = {"tables.cpp": '#include "ops_0.cpp"\n#include "library.cpp"\n'}


def build_library(
    library: Library,
    sources: Sequence[Path],
    output: Path,
    *,
    portable: bool = False,
    jobs: int | None = None,
    verbose: bool = False,
) -> Path:
    """Returns the library's path. Until all has gone well, only `output/.build` changes."""
    name = f"lib{library.namespace}.so"
    header = f"include/{library.namespace}/ops.h"
    files = render(library)
    recipe = _recipe(name, _checked(sources), portable=portable)

    work = output / ".build" / library.namespace
    work.mkdir(parents=True, exist_ok=True)
    with (work / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        write_files(work, files | _TABLES)
        (work / "build.ninja").write_bytes(os.fsencode(recipe))
        if (messages := run_ninja(work, jobs, verbose=verbose)) is not None:
            kept = f"; {output / name} is as it was" if (output / name).exists() else ""
            ending = CommandError.of(f"the build failed{kept}")
            raise CommandError("\n".join([*explain_failure(library, files, messages), str(ending)]))
        _publish(work / "ops.h", output / header)
        _publish(work / name, output / name)
    return output / name


def _checked(sources: Sequence[Path]) -> list[Path]:
    for source in sources:
        if not source.is_file():
            raise CommandError.of(f"{source}: there is no such source file")
        if source.suffix not in _SOURCE_SUFFIXES:
            suffixes = ", ".join(_SOURCE_SUFFIXES)
            raise CommandError.of(
                f"{source}: expected a C++ source, which ends in one of {suffixes}"
            )
    return sorted({source.resolve() for source in sources})


def _recipe(name: str, sources: list[Path], *, portable: bool) -> str:
    compiler = _find_compiler()
    compile_command = [
        *compiler,
        *("-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-pipe"),
        *("-fvisibility=hidden", "-fvisibility-inlines-hidden"),
        "-I.",
        *sysconfig.get_compile_flags(),
        *([] if portable else [f"-DOPSMITH_SIMD_TARGETS={_best_target()}"]),
        *_words("CXXFLAGS"),
    ]
    units = {
        "cpu_0.o": (Path("cpu_0.cpp"), [*compile_command, *_lighter_highway()]),
        "tables.o": (Path("tables.cpp"), compile_command),
    }
    for source in sources:
        # Two folders may each have a source of this name.
        digest = hashlib.sha256(bytes(source)).hexdigest()[:12]
        units[f"source-{digest}.o"] = (source, compile_command)
    link = [*compiler, "-shared", "-Wl,--no-undefined", f"-Wl,-soname,{name}"]
    return describe_build(name, units, link, [*sysconfig.get_link_flags(), *_words("LDFLAGS")])


def _lighter_highway() -> list[str]:
    """Spares a small build a fifth of its time, which Highway spends on <ostream> and <vector>."""
    header = Path(sysconfig.get_include(), "hwy/base.h")
    text = header.read_bytes() if header.is_file() else b""
    version = [int(part) for part in re.findall(rb"#define HWY_(?:MAJOR|MINOR) (\d+)", text)]
    return ["-DHWY_NO_LIBCXX"] if version >= [1, 4] else []  # 1.0 does not compile with it


def _best_target() -> str:
    return f"HWY_{sysconfig.get_build_info()['simd_target']}"


def _find_compiler() -> list[str]:
    chosen = _words("CXX")
    for candidate in chosen[:1] or ("c++", "g++", "clang++"):
        if found := shutil.which(candidate):
            return [str(Path(found).absolute()), *chosen[1:]]
    if chosen:
        raise CommandError.of(f"CXX names {chosen[0]}, which was not found")
    raise CommandError.of("no C++ compiler was found; install g++ 12 or later, or set CXX")


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise CommandError.of(f"cannot split {variable} into words: {error}") from None


def _publish(built: Path, destination: Path) -> None:
    """Replaces the file in one step, so a program that has the old one loaded goes on running."""
    if destination.is_file() and filecmp.cmp(built, destination, shallow=False):
        return
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = destination.with_name(f".{destination.name}.partial")
    shutil.copy(built, partial)
    partial.replace(destination)
