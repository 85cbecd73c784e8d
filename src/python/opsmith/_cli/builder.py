"""Builds a user's library: generates its sources, compiles what changed, and publishes it."""

import fcntl
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .. import sysconfig
from .._codegen import Library, render, write_files
from .errors import CommandError
from .explain import explain_failure
from .ninja import describe_build, discard_if_abandoned, run_ninja
from .toolkit import Toolkit, find_toolkit
from .variables import words_of

_CUDA_SUFFIX = ".cu"
_SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", _CUDA_SUFFIX)
_LANGUAGE_FLAGS = ("-std=c++20", "-O2", "-DNDEBUG", "-I.")
_LIBRARY_FLAGS = ("-fPIC", "-fvisibility=hidden", "-fvisibility-inlines-hidden")

# These two spend their time on the same headers, so they compile as one, beside the SIMD kernels.
_TABLES = {"tables.cpp": '#include "ops_0.cpp"\n#include "library.cpp"\n'}


def build_library(
    library: Library,
    sources: Sequence[Path],
    output: Path,
    *,
    portable: bool = False,
    cuda: bool = False,
    gpu_architectures: Sequence[int] = (),
    jobs: int | None = None,
    verbose: bool = False,
) -> Path:
    """Returns the library's path. Until all has gone well, only `output/.build` changes."""
    name = f"lib{library.namespace}.so"
    header = f"include/{library.namespace}/ops.h"
    checked = _checked(sources, cuda=cuda)
    toolkit = find_toolkit(gpu_architectures, portable=portable) if cuda else None
    recipe = _recipe(name, checked, toolkit, portable=portable)
    files = render(library)

    work = output / ".build" / library.namespace
    with _locked(work):
        discard_if_abandoned(work)
        write_files(work, files | _TABLES | _wrappers(checked))
        (work / "build.ninja").write_bytes(os.fsencode(recipe))
        if (messages := run_ninja(work, jobs, verbose=verbose)) is not None:
            kept = f"; {output / name} is as it was" if (output / name).exists() else ""
            ending = CommandError.of(f"the build failed{kept}")
            raise CommandError("\n".join([*explain_failure(library, files, messages), str(ending)]))
        write_files(output, {header: work / "ops.h", name: work / name})
    return output / name


@contextmanager
def _locked(work: Path) -> Iterator[None]:
    work.parent.mkdir(parents=True, exist_ok=True)
    with work.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"waiting for another build in {work}", file=sys.stderr, flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _checked(sources: Sequence[Path], *, cuda: bool) -> list[Path]:
    for source in sources:
        if not source.is_file():
            raise CommandError.of(f"{source}: there is no such source file")
        if source.suffix == _CUDA_SUFFIX and not cuda:
            raise CommandError.of(f"{source}: a CUDA source needs --cuda")
        if source.suffix not in _SOURCE_SUFFIXES:
            suffixes = ", ".join(_SOURCE_SUFFIXES)
            raise CommandError.of(
                f"{source}: expected a C++ source, which ends in one of {suffixes}"
            )
    return sorted({source.resolve() for source in sources})


def _recipe(name: str, sources: list[Path], toolkit: Toolkit | None, *, portable: bool) -> str:
    compiler = _find_compiler()
    compile_command = [
        *compiler,
        *_LANGUAGE_FLAGS,
        *_LIBRARY_FLAGS,
        "-pipe",
        *sysconfig.get_compile_flags(cuda=toolkit is not None),
        *(toolkit.compile_flags if toolkit else []),
        *([] if portable else [f"-DOPSMITH_SIMD_TARGETS={_best_target()}"]),
        *words_of("CXXFLAGS"),
    ]
    nvcc_command = _nvcc_command(toolkit, compiler) if toolkit else []

    units = {}
    if toolkit:
        units["cuda_0.o"] = (Path("cuda_0.cu"), nvcc_command)
        units["cuda_table.o"] = (Path("cuda_table.cpp"), compile_command)
    units["cpu_0.o"] = (Path("cpu_0.cpp"), [*compile_command, *_lighter_highway()])
    units["tables.o"] = (Path("tables.cpp"), compile_command)
    for source in sources:
        is_cuda = source.suffix == _CUDA_SUFFIX
        unit = (_wrapper_of(source), nvcc_command) if is_cuda else (source, compile_command)
        units[f"{_unique_name(source)}.o"] = unit

    link = [*compiler, "-shared", "-Wl,--no-undefined", f"-Wl,-soname,{name}"]
    libraries = [
        *sysconfig.get_link_flags(cuda=toolkit is not None),
        *(toolkit.link_flags if toolkit else []),
        *words_of("LDFLAGS"),
    ]
    return describe_build(name, units, link, libraries)


def _unique_name(source: Path) -> str:
    """Two folders may each have a source of this name."""
    return f"source-{hashlib.sha256(bytes(source)).hexdigest()[:12]}"


def _wrapper_of(source: Path) -> Path:
    """nvcc passes a source's path through a shell, so it gets a plain one that includes it."""
    return Path(_unique_name(source), re.sub(r"[^\w.-]", "_", source.name))


def _wrappers(sources: list[Path]) -> dict[str, str]:
    wrappers = {}
    for source in (each for each in sources if each.suffix == _CUDA_SUFFIX):
        if '"' in str(source) or not str(source).isprintable():
            raise CommandError.of(f"nvcc cannot take a source at the path {str(source)!r}")
        wrappers[str(_wrapper_of(source))] = f'#include "{source}"\n'
    return wrappers


def _nvcc_command(toolkit: Toolkit, compiler: list[str]) -> list[str]:
    return [
        *toolkit.nvcc,
        # nvcc takes one program, so a CXX such as `ccache g++` leaves the choice to it.
        *([f"-ccbin={compiler[0]}"] if len(compiler) == 1 else []),
        *_LANGUAGE_FLAGS,
        f"-Xcompiler={','.join(_LIBRARY_FLAGS)}",
        *sysconfig.get_nvcc_flags(),
        *words_of("NVCCFLAGS"),
    ]


def _lighter_highway() -> list[str]:
    """Spares a small build a fifth of its time, which Highway spends on <ostream> and <vector>."""
    header = sysconfig._folder("highway_include") / "hwy/base.h"
    text = header.read_bytes() if header.is_file() else b""
    version = [int(part) for part in re.findall(rb"#define HWY_(?:MAJOR|MINOR) (\d+)", text)]
    return ["-DHWY_NO_LIBCXX"] if version >= [1, 4] else []  # 1.0 does not compile with it


def _best_target() -> str:
    return f"HWY_{sysconfig.get_build_info()['simd_target']}"


def _find_compiler() -> list[str]:
    chosen = words_of("CXX")
    for candidate in chosen[:1] or ("c++", "g++", "clang++"):
        if found := shutil.which(candidate):
            return [str(Path(found).absolute()), *chosen[1:]]
    if chosen:
        raise CommandError.of(f"CXX names {chosen[0]}, which was not found")
    raise CommandError.of("no C++ compiler was found; install g++ 12 or later, or set CXX")
