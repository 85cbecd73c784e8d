"""The files in v1/ were written for the first release. They must work as they are, for good."""

import re
import shutil
import sys

import pytest

from tests.cli.running import ROOT, run

from .cpp_surface import COMPILER
from .surface import FIXTURES


def flags(*options):
    return run("opsmith", "config", *options).stdout.split()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("v1")
    sources = (FIXTURES / "ops.yaml", FIXTURES / "kernels.cpp")
    run("opsmith", "build", *sources, "-o", folder, CXXFLAGS="-O0")
    return folder


def test_the_cpp_program_gives_what_it_did(built):
    library = (f"-I{built}/include", f"-L{built}", "-lfirst", f"-Wl,-rpath,{built}")
    program = (FIXTURES / "program.cpp", "-o", built / "program")
    run(*COMPILER, *program, *library, *flags("--cflags", "--libs"))
    assert run(built / "program").stdout == (FIXTURES / "program.cpp.txt").read_text()


def test_the_python_program_gives_what_it_did(built):
    done = run(sys.executable, FIXTURES / "program.py", built / "libfirst.so")
    assert done.stdout == (FIXTURES / "program.py.txt").read_text()


def test_every_cpp_name_compiles_as_it_did():
    run(*COMPILER, *flags("--cflags"), "-fsyntax-only", FIXTURES / "names.cpp")


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_cuda_kernel_compiles_as_it_did(tmp_path):
    run("opsmith", "gen", FIXTURES / "ops.yaml", "-o", tmp_path)
    options = ("-std=c++20", f"-I{tmp_path}", *flags("--nvccflags"))
    run("nvcc", *options, "--ptx", FIXTURES / "kernels.cu", cwd=tmp_path)


def test_the_selection_keeps_what_it_did(tmp_path):
    options = ("--output", tmp_path, "--selection", FIXTURES / "selection.yaml")
    run(sys.executable, "-m", "codegen", "ops.yaml", *options, cwd=ROOT)
    entries = re.findall(r"// entry: (\S+)\n((?:.+\n)+)", (tmp_path / "ops.h").read_text())
    kept = {name for name, declarations in entries if "OPSMITH_API" in declarations}
    assert kept >= {"linear", "add.Tensor", "cat", "softmax.int", "softmax.Dimname"}
    assert kept.isdisjoint({"add.Scalar", "cat.names", "sin"})
