import subprocess
import sys
from pathlib import Path

import pytest

import opsmith


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    """A user's library, built from probe/."""
    source, output = Path(__file__).with_name("probe"), tmp_path_factory.mktemp("probe")
    build = [sys.executable, "-m", "opsmith", "build", source / "ops.yaml", source / "kernels.cpp"]
    subprocess.run([*build, "-o", output], check=True)
    return opsmith.load_library(output / "libprobe.so")


@pytest.fixture
def run_python():
    """Runs a program in a new interpreter, which must exit cleanly, and gives what it printed."""

    def run(program, timeout=120):
        done = subprocess.run(
            [sys.executable, "-c", program],
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run


@pytest.fixture
def x():
    return opsmith.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
