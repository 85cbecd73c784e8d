import fcntl
import os
from pathlib import Path

import pytest
import torch

import opsmith

from .libraries import build_libraries


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The folder of the libraries. tools/check/other-torch names one that it has filled."""
    if given := os.environ.get("OPSMITH_BRIDGE_LIBRARIES"):
        return Path(given)
    # pytest-xdist's processes share a parent folder, and there one build.
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with (folder / "bridge.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        build_libraries(folder / "bridge")
    return folder / "bridge"


@pytest.fixture(scope="session")
def kinds(built):
    return opsmith.torch.register(opsmith.load_library(built / "build/kinds/libkinds.so"))


@pytest.fixture(scope="session")
def gated(built):
    return opsmith.torch.register(opsmith.load_library(built / "build/gated/libgated.so"))


@pytest.fixture(scope="session")
def builtin():
    return opsmith.torch.register(opsmith)


@pytest.fixture(autouse=True)
def _repeatable(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "inductor"))
    torch.manual_seed(0)
