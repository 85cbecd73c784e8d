"""Fills the templates."""

import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, lru_cache
from itertools import count
from pathlib import Path

from . import names, quoting
from .description import describe
from .keys import DTYPE_GROUPS
from .model import Choice, Formula, Function, Kernels, Library, Op
from .operators import MIRRORED
from .primitives import PRIMITIVES
from .templating import Environment

TEMPLATES = Path(__file__).parent / "templates"
_ENTRY_MARK = re.compile(r"// entry: (\S+)")
_DTYPE_GROUPS = {dtypes: name for name, dtypes in DTYPE_GROUPS.items()}


def render_library(library: Library, shards: int) -> dict[str, str]:
    """The text of each file, by name. The names depend only on the namespace and `shards`."""

    def fill(template: str, **values: object) -> str:
        return _environment().get_template(f"{template}.j2").render({"library": library} | values)

    offered = tuple(op for op in library.ops if not op.is_left_out)
    overloads: dict[str, list[Op]] = {}
    for op in sorted(library.ops, key=lambda op: op.signature.name):
        overloads.setdefault(op.signature.name, []).append(op)
    files = {
        "ops.h": fill("ops.h"),
        "kernels.h": fill("kernels.h", functions=_functions(library)),
        "library.cpp": fill("library.cpp", library=replace(library, ops=offered)),
        "cuda_table.cpp": fill("cuda_table.cpp"),
        "ops.pyi": fill("ops.pyi", overloads=overloads),
        "ops.md": fill("ops.md", overloads=overloads),
    }
    if library.is_builtin:
        files |= {name: fill(name) for name in ("selection.cpp", "selected_dtypes.h")}
    for header in ("ops.h", "kernels.h"):
        files[f"{library.namespace}/{header}"] = fill("forward.h", header=header)
    # Overloads share a shard, and an op stays in its shard as others come and go.
    sharded: list[list[Op]] = [[] for _ in range(shards)]
    for op in library.ops:
        sharded[zlib.crc32(op.signature.name.encode()) % shards].append(op)
    for shard, ops in enumerate(sharded):
        callees = dict.fromkeys(callee for op in ops for callee in op.callees)
        files[f"ops_{shard}.cpp"] = fill("ops.cpp", ops=ops, callees=callees)
        formulas = [op for op in ops if isinstance(op.body, Formula)]
        name = f"cpu_{shard}.cpp"
        files[name] = fill("cpu.cpp", ops=formulas, file=name, families=_families(formulas))
        files[f"cuda_{shard}.cu"] = fill("cuda.cu", ops=formulas)
    return files


def entry_at(library: Library, generated_text: str, line: int) -> Op | None:
    """The op that a line of a generated file came from. Lines count from 1."""
    for text in reversed(generated_text.split("\n")[:line]):
        if mark := _ENTRY_MARK.match(text):
            return next((op for op in library.ops if op.signature.full_name == mark[1]), None)
    return None


def _functions(library: Library) -> list[tuple[Op, Function]]:
    """Each hand-written function once, with the first op that uses it."""
    found: dict[object, tuple[Op, Function]] = {}
    for op in library.ops:
        if isinstance(op.body, Kernels):
            for function in op.body.functions:
                outputs = len(op.signature.new_results)
                key = (function.group, function.name, function.types, outputs)
                found.setdefault(key, (op, function))
    return list(found.values())


def _families(ops: list[Op]) -> list[str]:
    """The math headers that these formulas need."""
    programs = (p for op in ops for loops in op.loops for p in (loops.elements, loops.finish))
    operations = {step.operation for program in programs if program for step in program.steps}
    return sorted({"basic", *(PRIMITIVES[name].family for name in operations & {*PRIMITIVES})})


def _each(items: Iterable[object], macro: Callable[[object], object]) -> str:
    return ", ".join([str(macro(item)) for item in items])


def _numbered(items: Iterable[object], macro: Callable[[int, object], str]) -> str:
    return "".join(map(macro, count(), items))


@cache
def _environment() -> Environment:
    environment = Environment(TEMPLATES)
    environment.filters.update(
        variable=names.variable,
        dtype_group=_DTYPE_GROUPS.get,
        cpp_string=quoting.cpp_string,
        cpp_comment=quoting.cpp_comment,
        python_docstring=quoting.python_docstring,
        markdown=quoting.markdown,
        markdown_code=quoting.markdown_code,
        description=describe,
        repr=repr,
        each=_each,
        numbered=_numbered,
    )
    # A template may remember a macro whose text depends on nothing but its few hashable arguments.
    environment.globals.update(remembered=lru_cache(maxsize=4096))
    environment.globals.update(MIRRORED=MIRRORED, enumerate=enumerate, zip=zip)
    environment.tests["choice"] = lambda value: isinstance(value, Choice)
    return environment
