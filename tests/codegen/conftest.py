import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from opsmith._codegen import load_library

import opsmith
from opsmith.testing._runner import Runner

HERE = Path(__file__).parent
BUILTINS = Path(opsmith.__file__).parent / "ops.yaml"


@pytest.fixture
def load(tmp_path):
    """Checks a whole schema, given as text or bytes."""

    def load(content):
        path = tmp_path / "ops.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_library(path, BUILTINS)

    return load


@pytest.fixture
def schema():
    """Puts entries under the keys that every schema starts with."""
    return lambda entries: "version: 1\nnamespace: demo\nops:\n" + textwrap.dedent(entries).lstrip()


@pytest.fixture(scope="session")
def builtin_schema():
    return BUILTINS


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Builds and loads a library."""

    def build(*arguments, flags="", **variables):
        output = tmp_path_factory.mktemp("library")
        variables["CXXFLAGS"] = f"{flags} {os.environ.get('CXXFLAGS', '')}"
        command = [sys.executable, "-m", "opsmith", "build", *arguments, "-o", output]
        subprocess.run(command, check=True, env=os.environ | variables)
        return opsmith.load_library(next(output.glob("*.so")))

    return build


@pytest.fixture
def verdicts():
    """What `opsmith test` finds in one of the libraries below, by op and check."""

    def find(library, folder):
        path = HERE / folder / "ops.yaml"
        runner = Runner(path, Path(library.__file__), cuda=False, timeout=60)
        return dict(runner.run(load_library(path, BUILTINS).ops))

    return find


@pytest.fixture(scope="session")
def features(build):
    """A library that uses every part of the format."""
    return build(HERE / "library/ops.yaml", HERE / "library/kernels.cpp")


@pytest.fixture(scope="session")
def slopes(build):
    return build(HERE / "gradients/ops.yaml", HERE / "gradients/kernels.cpp")
