"""One function for each command. Its docstring is its help.

Each imports what it needs as it runs, since build scripts wait for `opsmith config`.
"""

import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import opsmith

from .. import sysconfig
from .errors import CommandError, unknown_op

if TYPE_CHECKING:
    from .._codegen import Library

Command = Callable[[Namespace], None]


def check(args: Namespace) -> None:
    """report the mistakes in a schema"""
    from .schema import read_schema

    count = len(read_schema(args.schema).ops)
    name = str(args.schema).encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding)
    print(f"{name}: {count} {'op' if count == 1 else 'ops'}, no mistakes")


def gen(args: Namespace) -> None:
    """write the sources that a schema stands for"""
    from .schema import write_sources

    write_sources(args.schema, args.output)


def build(args: Namespace) -> None:
    """make DIR/lib<namespace>.so and DIR/include/<namespace>/ops.h"""
    from .schema import read_schema

    print(f"{_build(read_schema(args.schema), args)} is up to date", file=sys.stderr)


def test(args: Namespace) -> None:
    """build a library, and check every op"""
    from ..testing._runner import Runner
    from .schema import read_schema
    from .tester import choose_ops, default_output, run_and_report

    library = read_schema(args.schema)
    chosen = choose_ops(library, args.op)
    args.output = args.output or default_output(args.schema)
    run_and_report(Runner(args.schema, _build(library, args), args.cuda, args.timeout), chosen)


def schema(args: Namespace) -> None:
    """print the JSON Schema of a schema file, for editors"""
    from .._codegen.json_schema import render_json_schema

    print(render_json_schema(), end="")


def config(args: Namespace) -> None:
    """print the flags that a C++ program needs"""
    flags = sysconfig.get_compile_flags(cuda=args.cuda) if args.cflags else []
    flags += sysconfig.get_nvcc_flags() if args.nvccflags else []
    flags += sysconfig.get_link_flags(cuda=args.cuda) if args.libs else []
    if flags:
        print(*flags)
    if args.cmake_dir:
        print(sysconfig.get_cmake_dir())
    if args.pkgconfig_dir:
        print(sysconfig.get_pkgconfig_dir())
    if args.info:
        folders = {"include": sysconfig.get_include(), "lib": sysconfig.get_lib()}
        for key, value in (sysconfig.get_build_info() | folders).items():
            print(f"{key}: {', '.join(map(str, value)) if isinstance(value, list) else value}")


def ops(args: Namespace) -> None:
    """list ops with their autocast policies and back ends"""
    try:
        schemas = opsmith.schemas(opsmith.load_library(args.library) if args.library else None)
    except (RuntimeError, ValueError) as error:
        raise CommandError.of(str(error)) from None
    if args.name is not None:
        spellings = [(s.name, f"{s.name}.{s.overload}") for s in schemas]
        schemas = [s for s, both in zip(schemas, spellings, strict=True) if args.name in both]
        if not schemas:
            raise unknown_op(args.name, {name.rstrip(".") for both in spellings for name in both})

    rows = [("autocast", "back ends", "signature")]
    rows += [(s.autocast, " ".join(s.backends), s.signature) for s in schemas]
    policy_width, backends_width = (max(len(row[column]) for row in rows) for column in (0, 1))
    for policy, backends, signature in rows:
        print(f"{policy:{policy_width}}  {backends:{backends_width}}  {signature}")


def _build(library: "Library", args: Namespace) -> Path:
    from .builder import build_library

    return build_library(
        library,
        args.sources,
        args.output,
        portable=args.portable,
        cuda=args.cuda,
        gpu_architectures=args.gpu_architectures,
        jobs=args.jobs,
        verbose=args.verbose,
    )
