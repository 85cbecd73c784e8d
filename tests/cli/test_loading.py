"""The files that `opsmith.load_library` refuses."""

import os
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


def shared_object(folder, source, *flags):
    (folder / "source.cpp").write_text(source)
    run("c++", "-shared", "-fPIC", "source.cpp", *flags, "-o", "library.so", cwd=folder)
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


def test_a_library_for_another_standard_library_is_refused(tmp_path):
    abi = opsmith.sysconfig.get_build_info()["abi_version"]
    error = refusal(shared_object(tmp_path, OTHER_ABI.replace("4000, 32", f"{abi}, 3")))
    assert "the library was built for another ABI of the C++ standard library" in error


def test_a_library_that_needs_another_core_is_refused(tmp_path):
    core = shared_object(tmp_path, "", "-Wl,-soname,libopsmith.so.4000").rename(tmp_path / "c.so")
    error = refusal(shared_object(tmp_path, OTHER_ABI, "-Wl,--no-as-needed", core))
    assert "libopsmith.so.4000" in error
    assert error.endswith("it was built for another opsmith, so rebuild it")


@pytest.mark.parametrize(
    "source", ["int answer = 42;", 'extern "C" void* opsmith_library_v1() { return nullptr; }']
)
def test_a_shared_object_without_ops_is_refused(tmp_path, source):
    assert "it is not an op library" in refusal(shared_object(tmp_path, source))


@pytest.mark.parametrize("offset", [4, 5, 18], ids=["word size", "byte order", "processor"])
def test_a_library_for_another_machine_is_refused(example, tmp_path, offset):
    content = bytearray((example / "out/libdemo.so").read_bytes())
    content[offset] ^= 3
    (tmp_path / "libdemo.so").write_bytes(content)
    assert "it was built for another kind of machine" in refusal(tmp_path / "libdemo.so")


def test_a_folder_or_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.so")
    for path in tmp_path, tmp_path / "pipe.so":
        assert "it is not a regular file" in refusal(path)


def test_a_file_that_is_no_library_is_refused(example):
    assert "invalid ELF header" in refusal(example / "ops.yaml")


def test_a_library_that_is_truncated_anywhere_is_refused(example, tmp_path):
    path = shutil.copy(example / "out/libdemo.so", tmp_path)
    whole = (tmp_path / "libdemo.so").stat().st_size
    for size in [*range(whole - 1, 1024, -1021), *range(1024, 3, -1)]:
        os.truncate(path, size)
        assert f"the file is truncated at {size} bytes" in refusal(path)
    os.truncate(path, 0)
    assert "file too short" in refusal(path)


def test_a_missing_file_is_refused(tmp_path):
    assert "No such file" in refusal(tmp_path / "libabsent.so")


def test_the_ops_command_reports_a_refusal_without_a_traceback(example):
    result = run("opsmith", "ops", "--library", example / "ops.yaml", status=1)
    assert result.stderr == f"opsmith: error: {refusal(example / 'ops.yaml')}\n"
