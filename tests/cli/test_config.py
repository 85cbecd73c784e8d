"""`opsmith config` and `opsmith.sysconfig`."""

import shutil
from pathlib import Path

import pytest

from opsmith import sysconfig

from .running import ODD_NAME, PACKAGE, run

PROGRAM = """\
#include <opsmith/opsmith.h>
#include <cstdio>
int main() {
  const opsmith::Tensor x = opsmith::tensor<float>({1, 2, 3, 4}, {2, 2});
  std::printf("%g", opsmith::sum(opsmith::mm(x, x)).item<double>());
}
"""


@pytest.fixture
def odd_site(tmp_path):
    """A folder with an odd path that holds the package."""
    shutil.copytree(PACKAGE, tmp_path / ODD_NAME / "opsmith", symlinks=True)
    return tmp_path / ODD_NAME


def test_the_folders_hold_the_header_and_the_library():
    assert Path(sysconfig.get_include(), "opsmith/opsmith.h").is_file()
    assert Path(sysconfig.get_lib(), "libopsmith.so").is_file()


def test_config_prints_the_flags_that_sysconfig_gives():
    compile_flags, link_flags = sysconfig.get_compile_flags(), sysconfig.get_link_flags()
    assert run("opsmith", "config", "--cflags").stdout.split() == compile_flags
    assert run("opsmith", "config", "--libs").stdout.split() == link_flags
    assert run("opsmith", "config", "--libs", "--cflags").stdout.split() == (
        compile_flags + link_flags
    )


def test_config_prints_the_build_info():
    lines = run("opsmith", "config", "--info").stdout.splitlines()
    shown = dict(line.split(": ", 1) for line in lines)
    assert shown.keys() >= sysconfig.get_build_info().keys()
    assert shown["is_cuda_build"] == str(sysconfig.get_build_info()["is_cuda_build"])
    assert shown["lib"] == sysconfig.get_lib()


def test_a_program_runs_as_it_is_even_if_opsmith_has_an_odd_path(odd_site, tmp_path):
    (tmp_path / "x.cpp").write_text(PROGRAM)
    line = "g++ -std=c++20 $(opsmith config --cflags) x.cpp $(opsmith config --libs)"
    run("sh", "-c", line, cwd=tmp_path, PYTHONPATH=odd_site, XDG_CACHE_HOME=tmp_path / "cache")
    assert run("env", "-i", tmp_path / "a.out").stdout == "54"


def test_the_link_goes_to_the_temporary_folder_if_the_cache_has_an_odd_path_too(odd_site, tmp_path):
    folders = {"PYTHONPATH": odd_site, "XDG_CACHE_HOME": odd_site / "cache", "TMPDIR": tmp_path}
    include = Path(run("opsmith", "config", "--cflags", **folders).stdout.split()[0][2:])
    assert include.is_relative_to(tmp_path)
    assert include.samefile(odd_site / "opsmith/include")


def test_having_no_place_for_the_link_is_an_error_that_says_what_to_do(odd_site):
    folders = {"PYTHONPATH": odd_site, "XDG_CACHE_HOME": odd_site / "cache", "TMPDIR": odd_site}
    assert "set XDG_CACHE_HOME" in run("opsmith", "config", "--libs", status=1, **folders).stderr
