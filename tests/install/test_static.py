"""A static opsmith, without Python: as a subproject, and then installed."""

import pytest

from tests.cli.running import run
from tests.cli.test_example_library import check_cpp_program

from .support import (
    MACHINE,
    check_follows_the_schema,
    copy_checkout,
    copy_example,
    output_of,
    using,
    with_cmake,
    with_meson,
)

pytestmark = pytest.mark.rebuilds

STATIC = "-Ddefault_library=static"

LOADER = """\
#include <opsmith/opsmith.h>
#include <iostream>
int main(int, char** arguments) try {
  opsmith::load_library(arguments[1]);
} catch (const opsmith::Error& error) {
  std::cout << error.what();
}
"""


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    """The example with opsmith as its subproject, and the function that builds both."""
    project = copy_example(tmp_path_factory.mktemp("parent"))
    copy_checkout(project / "subprojects/opsmith")
    options = ("--force-fallback-for=opsmith", "-Dopsmith:cuda=disabled", STATIC)
    build = with_meson(project, *options, f"--prefix={project}/prefix", **MACHINE)
    build()
    return project, build


@pytest.fixture(scope="module")
def prefix(parent):
    project, _ = parent
    run("meson", "install", "-C", project / "build", "--quiet")
    return project / "prefix"


def check_is_static(project):
    check_cpp_program(output_of(project))
    assert "libopsmith" not in run("ldd", project / "build/main").stdout


def test_a_subproject_follows_the_schema(parent):
    project, build = parent
    check_is_static(project)
    check_follows_the_schema(project, build, "libdemo.a")


def test_meson_links_the_archive(prefix, tmp_path):
    project = copy_example(tmp_path)
    with_meson(project, STATIC, **using(prefix))()
    check_is_static(project)


def test_cmake_links_the_archive(prefix, tmp_path):
    project = copy_example(tmp_path)
    recipe = project / "CMakeLists.txt"
    recipe.write_text(recipe.read_text().replace("blur.cpp)", "blur.cpp STATIC)"))
    with_cmake(project, **using(prefix))()
    check_is_static(project)


def test_a_static_program_refuses_a_library_that_brings_a_second_core(prefix, tmp_path):
    project = copy_example(tmp_path)
    run("opsmith", "build", "ops.yaml", "blur.cpp", "-o", "out", cwd=project)
    (project / "loader.cpp").write_text(LOADER)
    line = "g++ -std=c++20 loader.cpp $(pkg-config --cflags --libs opsmith) $LDFLAGS"
    run("sh", "-c", line, cwd=project, **using(prefix))
    message = run("./a.out", "out/libdemo.so", cwd=project).stdout
    assert "link both to one shared libopsmith" in message
