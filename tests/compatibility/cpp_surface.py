"""The public headers, and the names that they declare."""

import os
import re
import shlex
import subprocess
from functools import cache
from pathlib import Path

from opsmith import sysconfig

COMPILER = [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++20"]
NAMESPACES = ("opsmith", "opsmith::cuda", "opsmith::infer")

_INCLUDE = Path(sysconfig.get_include())
_NOT_CODE = re.compile(r'//.*|"(?:\\.|[^"\\])*"|^#.*', re.MULTILINE)
# The ops come from their schemas instead.
_OPS_HEADER = "opsmith/ops.h"


def public_headers():
    others = ["core/arguments", "core/dlpack", "core/error", "core/tensor", "infer/checks"]
    others += ["dispatch/tensor_spec", "opsmith"]
    return sorted({*(f"opsmith/{name}.h" for name in others), *_includes("opsmith/opsmith.h")})


def is_detail(name):
    return name.endswith("detail")


@cache
def declared_names():
    """The compiler says which of the headers' words are members of a public namespace."""
    headers = [header for header in _closure(public_headers()) if header != _OPS_HEADER]
    code = "\n".join(_NOT_CODE.sub("", (_INCLUDE / header).read_text()) for header in headers)
    words = sorted(set(re.findall(r"\b[A-Za-z]\w*", code)))
    probes = [f"{namespace}::{word}" for namespace in NAMESPACES for word in words]
    source = "".join(f"#include <{each}>\n" for each in headers if each != "opsmith/opsmith.h")
    source += '#line 1 "probe"\n'
    source += "".join(f"namespace p{i} {{ using {name}; }}\n" for i, name in enumerate(probes))
    is_clang = "clang" in subprocess.check_output([*COMPILER, "--version"], text=True)
    every_error = "-ferror-limit=0" if is_clang else "-fmax-errors=0"
    command = [
        *COMPILER,
        *sysconfig.get_compile_flags(),
        "-fsyntax-only",
        every_error,
        "-xc++",
        "-",
    ]
    errors = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    refused = {int(line) for line in re.findall(r"(?m)^probe:(\d+):\d+: error", errors.stderr)}
    return [name for line, name in enumerate(probes, 1) if line not in refused]


def _includes(header):
    return re.findall(r"#include <(opsmith/.*)>", (_INCLUDE / header).read_text())


def _closure(headers):
    found, pending = set(), [*headers]
    while pending:
        if (header := pending.pop()) not in found:
            found.add(header)
            pending += _includes(header)
    return sorted(found)
