"""The files that `opsmith.load_library` refuses."""

import shutil
import sys

import pytest

import opsmith

from .running import run

# The two fields that come first in every version's Library, and its name.
OTHER_ABI = """\
struct Library { unsigned abi_version, string_size; const char* name; long rest[8]; };
static const Library library = {4000, 32, "future", {}};
extern "C" const Library* opsmith_library_v1() { return &library; }
"""

LOAD_BOTH = """\
import sys, opsmith
demo = opsmith.load_library(sys.argv[1])
opsmith.load_library(sys.argv[1])
try:
    opsmith.load_library(sys.argv[2])
except (RuntimeError, ValueError) as error:
    print(error)
print(demo.rms(opsmith.tensor([3.0, 3.0])).item())
"""


def shared_object(folder, source):
    (folder / "source.cpp").write_text(source)
    run("c++", "-shared", "-fPIC", "source.cpp", "-o", "library.so", cwd=folder)
    return folder / "library.so"


def refusal(path):
    with pytest.raises((RuntimeError, ValueError)) as caught:
        opsmith.load_library(path)
    assert str(caught.value).startswith(f"load_library: cannot load {path}: ")
    return str(caught.value)


def test_a_second_library_with_the_same_namespace_leaves_the_first_working(example, tmp_path):
    first = example / "out/libdemo.so"
    second = shutil.copy(first, tmp_path)
    error, result = run(sys.executable, "-c", LOAD_BOTH, first, second).stdout.splitlines()
    assert error.startswith(f"load_library: cannot load {second}: ")
    assert error.endswith('another library with the namespace "demo" is already loaded')
    assert result == "3.0"


def test_a_library_for_another_abi_is_refused(tmp_path):
    error = refusal(shared_object(tmp_path, OTHER_ABI))
    assert "the library was built for ABI version 4000, but this opsmith has version" in error


def test_a_shared_object_without_ops_is_refused(tmp_path):
    assert "it is not an op library" in refusal(shared_object(tmp_path, "int answer = 42;"))


def test_a_file_that_is_no_library_is_refused(example):
    assert "invalid ELF header" in refusal(example / "ops.yaml")


def test_a_truncated_library_is_refused(example, tmp_path):
    (tmp_path / "libdemo.so").write_bytes((example / "out/libdemo.so").read_bytes()[:5000])
    assert "the file is truncated at 5000 bytes" in refusal(tmp_path / "libdemo.so")


def test_a_missing_file_is_refused(tmp_path):
    assert "No such file" in refusal(tmp_path / "libabsent.so")


def test_the_ops_command_reports_a_refusal_without_a_traceback(example):
    result = run("opsmith", "ops", "--library", example / "ops.yaml", status=1)
    assert result.stderr == f"opsmith: error: {refusal(example / 'ops.yaml')}\n"
