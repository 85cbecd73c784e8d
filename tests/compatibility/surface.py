"""All that opsmith promises, a line for each name. As a program, it records the new ones."""

import json
import re
import tempfile
from collections import Counter
from pathlib import Path

from opsmith._codegen.primitives import CONSTANTS, INTRINSICS

import opsmith
from tests.cli.running import ROOT, run
from tests.ops.support.schema import OVERLOADS

from .cpp_surface import declared_names, public_headers
from .promises import not_kept
from .python_surface import python_names

FIXTURES = Path(__file__).with_name("v1")
# Lines are only ever added. Those that come after a release go in the second file.
RECORDS = (FIXTURES / "surface.txt", Path(__file__).with_name("added.txt"))


def recorded_lines():
    return [line for file in RECORDS if file.is_file() for line in file.read_text().splitlines()]


def current_lines():
    kinds = {
        "op": _ops(),
        "header": public_headers(),
        "c++": declared_names(),
        "python": python_names(),
        "command": _commands(),
        "schema": _keys("", json.loads(run("opsmith", "schema").stdout)),
        "formula": [*INTRINSICS, *CONSTANTS],
        "generated": _generated_files(),
        "meson": re.findall(r"option\(\s*'(\w+)'", (ROOT / "meson.options").read_text()),
        "build-info": opsmith.sysconfig.get_build_info(),
    }
    return [*dict.fromkeys(f"{kind} {line}" for kind, lines in kinds.items() for line in lines)]


def _ops():
    earlier = Counter()
    for schema in opsmith.schemas():
        entry = OVERLOADS.get(".".join(filter(None, (schema.name, schema.overload))))
        if entry is not None:
            has = {"out": entry.has_out, "in_place": entry.has_in_place}
            has["gradient"] = schema.differentiable
            traits = [f"autocast={schema.autocast}", *(name for name in has if has[name])]
            # In Python the first overload that fits is called, so a new one must come last.
            traits.append(f"overload={earlier[schema.name]}")
            earlier[schema.name] += 1
            traits += [dtype.name for dtype in schema.dtypes]
            yield f"{' '.join(schema.signature.split())} | {' '.join(traits)}"


def _commands():
    def options(*command):
        shown = run("opsmith", *command, "--help").stdout.partition("options:")[2]
        return " ".join(re.findall(r"(?m)(?:^  |, )(--?[a-z][\w-]*)", shown))

    yield f"opsmith | {options()}"
    for name in re.findall(r"(?m)^    (\w+)", run("opsmith", "--help").stdout):
        yield f"opsmith {name} | {options(name)}"


def _keys(path, form):
    """Each key of the JSON Schema, with the words that it takes."""
    for name, inner in form.get("properties", {}).items():
        words = " ".join(dict.fromkeys(_words(inner)))
        yield f"{path}{name} | {words}" if words else f"{path}{name}"
        yield from _keys(f"{path}{name}.", inner.get("items", inner))


def _words(form):
    yield from map(str, form.get("enum", ()))
    for inner in (*form.get("anyOf", ()), *filter(None, map(form.get, ("items", "propertyNames")))):
        yield from _words(inner)


def _generated_files():
    with tempfile.TemporaryDirectory() as folder:
        run("opsmith", "gen", FIXTURES / "ops.yaml", "-o", folder)
        files = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
        return sorted(str(path) for path in files if not str(path).startswith("."))


if __name__ == "__main__":
    new = not_kept(current_lines(), by=recorded_lines())
    if new:
        with RECORDS[-1].open("a") as record:
            record.writelines(f"{line}\n" for line in new)
    print(f"{len(new)} lines were added to {RECORDS[-1]}")
