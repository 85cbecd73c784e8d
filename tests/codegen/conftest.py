import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from opsmith._codegen import load_library

import opsmith
from opsmith.testing._runner import Runner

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


def build(folder, namespace, tmp_path_factory):
    source, output = Path(__file__).with_name(folder), tmp_path_factory.mktemp(namespace)
    command = ["build", source / "ops.yaml", source / "kernels.cpp", "-o", output]
    subprocess.run([sys.executable, "-m", "opsmith", *command], check=True)
    return opsmith.load_library(output / f"lib{namespace}.so")


@pytest.fixture
def verdicts():
    """What `opsmith test` finds in one of the libraries below, by op and check."""

    def find(library, folder):
        path = Path(__file__).with_name(folder) / "ops.yaml"
        runner = Runner(path, Path(library.__file__), cuda=False, timeout=60)
        return dict(runner.run(load_library(path, BUILTINS).ops))

    return find


@pytest.fixture(scope="session")
def features(tmp_path_factory):
    """A library that uses every part of the format."""
    return build("library", "features", tmp_path_factory)


@pytest.fixture(scope="session")
def slopes(tmp_path_factory):
    return build("gradients", "slopes", tmp_path_factory)
