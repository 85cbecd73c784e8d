"""Each build system finds this build of opsmith, as a package and as installed in a prefix."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from opsmith import sysconfig
from tests.cli.running import EXAMPLE, ROOT, run
from tests.cli.test_example_library import check_results
from tests.cuda.build_folder import BUILD

from .support import (
    MACHINE,
    check_follows_the_schema,
    copy_example,
    using,
    with_cmake,
    with_make,
    with_meson,
)

PAGE = (ROOT / "docs/build-systems.md").read_text()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Not where it was configured to be, so every test shows that an installation can be moved."""
    staging = tmp_path_factory.mktemp("installed")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", staging)
    (command,) = staging.rglob("bin/opsmith")
    return Path(shutil.move(command.parents[1], staging / "moved"))


@pytest.fixture
def project(tmp_path):
    return copy_example(tmp_path)


def test_meson_finds_a_prefix(prefix, project):
    check_follows_the_schema(project, with_meson(project, **using(prefix)))
    assert str(prefix) in run("ldd", project / "build/main").stdout


def test_cmake_finds_a_prefix(prefix, project):
    check_follows_the_schema(project, with_cmake(project, **using(prefix)))
    assert str(prefix) in run("ldd", project / "build/main").stdout


def test_cmake_finds_the_package_and_python_loads_what_it_built(project):
    folder = run("opsmith", "config", "--cmake-dir").stdout.strip()
    with_cmake(project, "-GNinja", f"-Dopsmith_DIR={folder}")()
    results_only = "import main; main.show_results()"  # its timing is slow without optimisation
    check_results(run(sys.executable, "-c", results_only, "build/libdemo.so", cwd=project).stdout)


def test_plain_compiler_lines_find_the_package(project):
    check_follows_the_schema(project, with_make(project))


def test_cmake_refuses_a_version_from_the_future(prefix, project):
    recipe = project / "CMakeLists.txt"
    recipe.write_text(recipe.read_text().replace("opsmith 0.1", "opsmith 99"))
    errors = run("cmake", "-B", "build", cwd=project, status=1, **using(prefix)).stderr
    assert 'requested version "99"' in " ".join(errors.split())


def test_the_soname_has_the_version_of_the_abi(prefix):
    (library,) = prefix.rglob("libopsmith.so")
    abi = sysconfig.get_build_info()["abi_version"]
    assert f"soname: [libopsmith.so.{abi}]" in run("readelf", "-d", library).stdout


def test_the_command_of_a_prefix_names_that_prefix(prefix):
    lines = run(prefix / "bin/opsmith", "config", "--info", **using(prefix)).stdout.splitlines()
    shown = dict(line.split(": ", 1) for line in lines)
    assert shown["include"] == str(prefix / "include")
    assert Path(shown["lib"]).is_relative_to(prefix)
    assert Path(shown["lib"], "libopsmith.so").is_file()


def test_a_prefix_has_the_stubs_and_no_sources(prefix):
    names = {path.name for path in prefix.rglob("*")}
    assert {"_ops.pyi", "_native.pyi", "py.typed", "ops.h.j2"} <= names
    assert not [name for name in names if name.endswith((".cpp", ".cu", ".build"))]


def test_pkg_config_gives_the_flags_of_sysconfig():
    flags = run("pkg-config", "--cflags-only-other", "opsmith").stdout.split()
    assert flags == [flag for flag in sysconfig.get_compile_flags() if not flag.startswith("-I")]
    assert f"-D_GLIBCXX_USE_CXX11_ABI={sysconfig.get_build_info()['cxx11_abi']:d}" in flags


def test_a_build_from_source_names_every_package_that_is_missing(tmp_path):
    nowhere = MACHINE | {"PKG_CONFIG": "false", "CMAKE": "false"}
    output = run("meson", "setup", tmp_path / "build", ROOT, status=1, **nowhere).stdout
    assert "(libhwy-dev)" in output
    assert "(libopenblas-openmp-dev)" in output


@pytest.mark.parametrize(
    ("language", "name"),
    [("meson", "meson.build"), ("cmake", "CMakeLists.txt"), ("make", "Makefile")],
)
def test_the_manuals_snippets_are_parts_of_the_example(language, name):
    snippets = re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    example = " ".join((EXAMPLE / name).read_text().split())
    assert snippets
    assert [each for each in snippets if " ".join(each.split()) not in example] == []
