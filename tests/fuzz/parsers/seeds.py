"""The project's own entries, each as a small schema, and selections of them."""

import json
import re
from functools import cache
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[3]
BUILTINS = ROOT / "ops.yaml"

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_SIBLINGS = 3

# What the project's schemas make little use of.
_RICH_YAML = """\
%YAML 1.1
---
version: "1"  # a comment
namespace: 'fuzz'
ops:
  - &base
    func: |
      f(Tensor x,
        str mode="a\\"b") -> Tensor
    doc: >-
      Folded
      text.
    autocast: &policy promote
    dtypes: [floating, int32]
    pointwise: "x *\\
      \\x32"
  - <<: [*base, {in_place: false}]
    ? func
    : g(Tensor x, Device device="cpu", Dimname name="N") -> Tensor
    autocast: *policy
...
"""


@cache
def entries():
    """Each entry, followed by a few of its own schema that it calls."""
    found = []
    others = [*ROOT.glob("examples/*/ops.yaml"), *ROOT.glob("tests/*/*/ops.yaml")]
    for path in [BUILTINS, *sorted(others)]:
        listed = [*map(_merged, yaml.load(path.read_bytes(), _Loader)["ops"])]
        by_name = {} if path == BUILTINS else {name_of(entry): entry for entry in listed}
        for entry in listed:
            for key in ("operator", "doc") if path == BUILTINS else ():
                entry.pop(key, None)
            called = dict.fromkeys(re.findall(r"(\w+)\(", str(entry)))
            siblings = [by_name[name] for name in called if by_name.get(name, entry) is not entry]
            found.append([entry, *siblings[:_SIBLINGS]])
    return found


def _merged(entry):
    """The loader that leaves scalars as text also leaves `<<` as a key."""
    own = {key: value for key, value in entry.items() if key != "<<"}
    return _merged(entry["<<"]) | own if "<<" in entry else own


def name_of(entry):
    return re.match(r"\w*", entry["func"])[0]


def as_json(group):
    """JSON is YAML too, and much quicker to take apart and put together."""
    schema = {"version": "1", "namespace": "fuzz", "ops": group}
    return json.dumps(schema, indent=1, ensure_ascii=False).encode(errors="replace")


def json_schemas(choose):
    return [as_json(group) for group in choose(entries())]


def yaml_schemas(choose):
    schemas = ({"version": 1, "namespace": "fuzz", "ops": group} for group in choose(entries()))
    return [_RICH_YAML.encode(), *(yaml.dump(each, sort_keys=False).encode() for each in schemas)]


def selections(choose):
    names = [re.match(r"[\w.]*", group[0]["func"])[0] for group in choose(entries()[:400:8])]
    forms = (
        "version: 1\nops: {}\n",
        "version: 1\ndtypes: [float32, int64]\ngradients: true\nops:\n  - {}\n  - cat.\n",
        "version: 1\ndtypes: floating\ngradients: false\nops: [add_, 'opsmith::{}']\n",
    )
    return [forms[number % len(forms)].format(name).encode() for number, name in enumerate(names)]
