"""pip installs opsmith in a new venv, which knows nothing of the checkout or its environment.

A build from source takes the distribution's packages. tools/check/install puts them there.
"""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.cli.running import ROOT
from tests.cli.test_example_library import check_cpp_program, check_results

from .support import check_follows_the_schema, copy_checkout, copy_example, with_cmake, with_meson

pytestmark = pytest.mark.rebuilds

_OF_THE_PROJECT = ("PYTHONPATH", "LDFLAGS", "CXXFLAGS", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH")
SYSTEM_PATH = "/usr/bin:/bin"

SHOW_LIBRARIES = """\
import opsmith, sys
opsmith.load_library(sys.argv[1])
print(opsmith.nuclear_norm(opsmith.tensor([[3.0, 0], [0, -4]])).item())
print(open("/proc/self/maps").read())
"""


class Venv:
    def __init__(self, folder):
        self.folder = folder
        self.variables = dict.fromkeys(_OF_THE_PROJECT, "") | {
            "PATH": f"{folder}/bin:{SYSTEM_PATH}"
        }
        self.variables |= {"OPSMITH_CUDA_PLUGIN": ""}
        self.run("python3", "-m", "venv", folder)

    def run(self, *command, cwd=None):
        variables = os.environ | self.variables
        done = subprocess.run(
            command,
            cwd=cwd or self.folder.parent,
            env=variables,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return copy_checkout(tmp_path_factory.mktemp("checkout"))


@pytest.fixture(scope="module")
def wheel(checkout, tmp_path_factory):
    """Built from the sdist, which therefore has all that a build needs."""
    builder = Venv(tmp_path_factory.mktemp("builder") / "venv")
    builder.run("pip", "install", "build")
    builder.run("python", "-m", "build", checkout, "--outdir", "dist")
    (found,) = builder.folder.with_name("dist").glob("*.whl")
    return found


@pytest.fixture(scope="module")
def user(wheel, tmp_path_factory):
    venv = Venv(tmp_path_factory.mktemp("user") / "my venv")
    venv.run("pip", "install", wheel)
    venv.variables["XDG_CACHE_HOME"] = str(venv.folder.with_name("cache"))  # for the plain link
    return venv


def build_and_run_the_example(venv, project):
    venv.run("opsmith", "build", "ops.yaml", "blur.cpp", "-o", "out", cwd=project)
    check_results(venv.run("python", "main.py", "out/libdemo.so", cwd=project))
    page = (ROOT / "docs/adding-an-op.md").read_text()
    (line,) = re.findall(r"^g\+\+ (?:.*\\\n)*.*", page, re.MULTILINE)
    venv.run("sh", "-c", line, cwd=project)
    check_cpp_program(venv.run("env", "-i", project / "out/main"))


def test_the_wheel_has_the_stubs_and_the_licences(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name.rpartition("/")[2] for name in archive.namelist()}
    assert {"_ops.pyi", "py.typed", "LICENSE", "Highway.txt", "OpenBLAS.txt"} <= names


def test_the_wheel_needs_only_a_compiler(user, tmp_path):
    project = copy_example(tmp_path)
    build_and_run_the_example(user, project)
    user.run("opsmith", "test", "ops.yaml", "blur.cpp", cwd=project)

    norm, maps = user.run("python", "-c", SHOW_LIBRARIES, project / "out/libdemo.so").split("\n", 1)
    assert float(norm) == pytest.approx(7)
    loaded = re.findall(r"/.*lib(?:opsmith|hwy|openblas|gfortran|quadmath).*", maps)
    headers = user.run("ninja", "-C", project / "out/.build/demo", "-t", "deps")
    included = re.findall(r"/.*/(?:hwy|dlpack|opsmith)/.*", headers)
    for paths in (loaded, included):
        assert any("hwy" in path for path in paths)
        assert [
            path for path in paths if not Path(path).resolve().is_relative_to(user.folder)
        ] == []


def test_meson_and_cmake_find_the_wheel(user, tmp_path):
    tools = Path(sys.executable).parent
    variables = user.variables | {"PATH": f"{SYSTEM_PATH}:{tools}"}  # CMake finds the command
    project = copy_example(tmp_path / "cmake")
    folder = user.run("opsmith", "config", "--cmake-dir").strip()
    check_follows_the_schema(project, with_cmake(project, f"-Dopsmith_DIR={folder}", **variables))

    project = copy_example(tmp_path / "meson")
    variables["PATH"] = f"{user.variables['PATH']}:{tools}"
    variables["PKG_CONFIG_PATH"] = user.run("opsmith", "config", "--pkgconfig-dir").strip()
    check_follows_the_schema(project, with_meson(project, **variables))


def test_pip_installs_from_a_git_url(checkout, tmp_path):
    venv = Venv(tmp_path / "venv")
    venv.run("pip", "install", f"git+{checkout.as_uri()}")
    build_and_run_the_example(venv, copy_example(tmp_path))
