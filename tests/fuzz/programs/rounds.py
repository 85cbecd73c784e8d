"""The two kinds of round. Each makes a library from a seed, and gives a tally or raises."""

import ast
import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random

from opsmith._codegen import SchemaError, load_library, render, write_files

import opsmith

from .calls import try_calls
from .entries import BODIES, Author, schema_text
from .oracle import Oracle

COMPILER = shlex.split(os.environ.get("CXX", "")) or ["c++"]
BUILTINS = Path(opsmith.__file__).parent / "ops.yaml"
_FIRST_LINE = 4
_CALLS = 24  # of each op


class CompilerError(AssertionError):
    pass


def compile_round(seed, folder, size):
    """Many wild entries, which share their names. The compiler only reads them."""
    random = Random(seed)
    author = Author(random, shares_names=True)
    entries = [author.helper(), *author.dtype_overloads()]
    # A formula takes several times as long to compile as another entry.
    bodies = random.choices(BODIES, weights=[3, 2, 1, 10, 6, 4], k=size)
    entries += [author.entry(body, is_wild=True) for body in bodies]
    accepted, library = _accept(author.namespace, entries, folder)
    check_syntax(library, folder)
    return Counter({"ops compiled": len(accepted), "ops refused": len(entries) - len(accepted)})


def run_round(seed, folder, size):
    """Tame formulas and composites, which are compared, and some wild entries, which are called."""
    random = Random(seed)
    author = Author(random, shares_names=False)
    entries = [author.helper()]
    tame = ["pointwise", "composite", "reduce", "composite", "pointwise", "window"]
    entries += [author.entry(tame[index % len(tame)], is_wild=False) for index in range(size)]
    entries += [author.entry(random.choice(BODIES[3:]), is_wild=True) for _ in range(size)]
    accepted, model = _accept(author.namespace, entries, folder)

    (folder / "stubs.cpp").write_text(_stubs(render(model)["kernels.h"]))
    command = ["build", folder / "ops.yaml", folder / "stubs.cpp", "-o", folder, "--jobs", "1"]
    flags = f"-O0 {os.environ.get('CXXFLAGS', '')}"
    _run([sys.executable, "-m", "opsmith", *command], CXXFLAGS=flags)
    library = opsmith.load_library(folder / f"lib{author.namespace}.so")
    tally = Counter({"ops built": len(accepted), "ops refused": len(entries) - len(accepted)})
    oracle = Oracle(accepted)
    for entry in accepted:
        tally += try_calls(random, library, oracle, entry, _CALLS)
    return tally


def check_syntax(library, folder):
    """Has Python read the library's stub, and the compiler its sources."""
    files = render(library)
    ast.parse(files["ops.pyi"])
    names = ("ops.h", "ops_0.cpp", "library.cpp")
    tables = "".join(f'#include "{name}"\n' for name in names)
    write_files(folder, files | {"tables.cpp": tables})
    flags = ["-std=gnu++20", "-fsyntax-only", "-DHWY_COMPILE_ONLY_STATIC", f"-I{folder}"]
    flags += opsmith.sysconfig.get_compile_flags()
    _run([*COMPILER, *flags, folder / "tables.cpp", folder / "cpu_0.cpp"])


def _accept(namespace, entries, folder):
    """Drops the entries that the checker refuses, and leaves the others in `folder/ops.yaml`."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "ops.yaml"
    while True:
        path.write_text(schema_text(namespace, entries), "utf-8")
        try:
            return entries, load_library(path, BUILTINS)
        except SchemaError as error:
            lines = re.findall(rf"^{re.escape(str(path))}:(\d+):", str(error), re.MULTILINE)
            refused = {int(line) - _FIRST_LINE for line in lines}
            if refused.isdisjoint(range(len(entries))):
                raise
        entries = [entry for index, entry in enumerate(entries) if index not in refused]


def _stubs(header):
    """A definition for each declaration of kernels.h."""
    stubs = header.replace("#pragma once", '#include "kernels.h"')
    return re.sub(r"\);$", ') { throw opsmith::ValueError("a stub"); }', stubs, flags=re.MULTILINE)


def _run(command, **variables):
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, errors="replace", check=False
    )
    if done.returncode != 0:
        errors = [line for line in done.stderr.splitlines() if "error" in line]
        raise CompilerError("\n".join(errors[:20]) or done.stderr)
