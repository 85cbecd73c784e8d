"""Reads the command line."""

import argparse
from pathlib import Path

from .. import __version__
from . import commands


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="opsmith", description="Turns a YAML schema of tensor ops into a library."
    )
    parser.add_argument("--version", action="version", version=f"opsmith {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(run: commands.Command) -> argparse.ArgumentParser:
        command = subparsers.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        command.set_defaults(run=run)
        return command

    check, gen, build = add(commands.check), add(commands.gen), add(commands.build)
    test = add(commands.test)
    for command in (check, gen, build, test):
        command.add_argument("schema", metavar="FILE", type=Path, help="the schema")
    for command in (gen, build):
        command.add_argument(
            "-o", "--output", metavar="DIR", type=Path, required=True, help="the folder to write to"
        )
    _add_build_options(build)
    _add_build_options(test)
    _add_test_options(test)
    add(commands.schema)

    config = add(commands.config)
    config.add_argument("--cflags", action="store_true", help="the compiler's flags")
    config.add_argument("--libs", action="store_true", help="the linker's flags")
    config.add_argument("--nvccflags", action="store_true", help="nvcc's flags")
    config.add_argument("--cuda", action="store_true", help="for a library with CUDA kernels")
    config.add_argument("--cmake-dir", action="store_true", help="CMake's opsmith_DIR")
    config.add_argument("--pkgconfig-dir", action="store_true", help="the folder of opsmith.pc")
    config.add_argument("--info", action="store_true", help="how opsmith was built")

    ops = add(commands.ops)
    ops.add_argument("name", metavar="NAME", nargs="?", help="such as add, or add.Tensor")
    ops.add_argument("--library", metavar="FILE", type=Path, help="a library that was built")

    if arguments and (builder := {"build": build, "test": test}.get(arguments[0])):
        # So that sources may also follow `-o DIR`, which a subparser does not allow.
        args = builder.parse_intermixed_args(arguments[1:])
        if args.gpu_architectures and not args.cuda:
            builder.error("--gpu-architectures needs --cuda")
        return args
    args = parser.parse_args(arguments)
    if args.run is commands.config and not (
        args.cflags
        or args.nvccflags
        or args.libs
        or args.info
        or args.cmake_dir
        or args.pkgconfig_dir
    ):
        config.error("give --cflags, --nvccflags, --libs, --cmake-dir, --pkgconfig-dir or --info")
    return args


def _add_build_options(build: argparse.ArgumentParser) -> None:
    build.add_argument(
        "sources", metavar="SOURCE", type=Path, nargs="*", default=[], help="C++ and CUDA files"
    )
    build.add_argument("--portable", action="store_true", help="compile for other machines too")
    build.add_argument("--cuda", action="store_true", help="add the CUDA kernels")
    build.add_argument(
        "--gpu-architectures",
        metavar="LIST",
        type=_architectures,
        default=[],
        help="such as 80,90; by default those of this machine's GPUs, or else these two",
    )
    build.add_argument("-j", "--jobs", metavar="N", type=_count, help="compilers to run at once")
    build.add_argument("-v", "--verbose", action="store_true", help="show each command")
    build.epilog = "CXX and NVCC choose the compilers; CXXFLAGS, NVCCFLAGS and LDFLAGS add flags."


def _add_test_options(test: argparse.ArgumentParser) -> None:
    test.add_argument(
        "-o", "--output", metavar="DIR", type=Path, help="where to build; by default in the cache"
    )
    test.add_argument(
        "--op", metavar="NAME", action="append", default=[], help="check this op, and not all"
    )
    test.add_argument(
        "--timeout", metavar="SECONDS", type=_count, default=60, help="when a call counts as hung"
    )


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive number, but got '{text}'")
    return int(text)


def _architectures(text: str) -> list[int]:
    numbers = [part.strip().removeprefix("sm_").replace(".", "") for part in text.split(",")]
    if not all(number.isdecimal() for number in numbers):
        raise argparse.ArgumentTypeError(f"expected a list such as 80,90, but got '{text}'")
    return [int(number) for number in numbers]
