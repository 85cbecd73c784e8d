"""Chooses what `cuda` means in the tests, which of them run, and adds up the OpInfo tally."""

import hashlib
import importlib
import os
from pathlib import Path

import pytest

import opsmith

from .ops.support.tally import TALLY

NO_CUDA = "there is no host shim, which needs the CUDA toolkit and x86-64, and --gpu was not given"


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="use a GPU, and not the host shim")
    parser.addoption("--on-cuda", action="store_true", help="run the calls of tests/ops on cuda")
    parser.addoption("--rebuild", action="store_true", help="also the tests that build opsmith")
    parser.addoption(
        "--backend",
        metavar="NAME",
        help="run the shared cases on this back end alone, which the module NAME registers",
    )
    parser.addoption(
        "--sample", metavar="FRACTION", type=float, default=1, help="run only this share of tests"
    )
    parser.addoption("--sample-seed", metavar="N", type=int, default=0, help="which share")


def pytest_configure(config):
    if not 0 < config.getoption("--sample") <= 1:
        raise pytest.UsageError("--sample must be over 0 and at most 1")
    if backend := config.getoption("--backend"):
        try:
            importlib.import_module(backend)
            opsmith.Device(backend)
        except (ImportError, ValueError) as error:
            raise pytest.UsageError(f"--backend {backend}: {error}") from None
    # Without the cache each tensor has exact bounds, which the shim and compute-sanitizer check.
    os.environ.setdefault("OPSMITH_CUDA_NO_CACHE", "1")
    shim = Path(opsmith.__file__).parents[2] / "tests/cuda/libopsmith_cuda_on_host.so"
    if config.getoption("--gpu"):
        try:
            opsmith.empty([1], device="cuda")
        except RuntimeError as error:
            raise pytest.UsageError(f"--gpu cannot use a GPU: {error}") from None
    elif shim.is_file() and opsmith.sysconfig.get_build_info()["is_cuda_build"]:
        os.environ["OPSMITH_CUDA_PLUGIN"] = str(shim)


def has_cuda(config):
    return config.getoption("--gpu") or bool(os.environ.get("OPSMITH_CUDA_PLUGIN"))


class ModuleWithoutCuda(pytest.Module):
    def collect(self):
        pytest.skip(NO_CUDA)


def pytest_pycollect_makemodule(module_path, parent):
    """Without a device, the files of tests/cuda are not even imported."""
    if module_path.is_relative_to(Path(__file__).with_name("cuda")) and not has_cuda(parent.config):
        return ModuleWithoutCuda.from_parent(parent, path=module_path)
    return None


def pytest_runtest_setup(item):
    needs_cuda = item.get_closest_marker("needs_cuda") or item.config.getoption("--on-cuda")
    if needs_cuda and not has_cuda(item.config):
        pytest.skip(NO_CUDA)


def pytest_collection_modifyitems(config, items):
    on_gpu, on_cuda = config.getoption("--gpu"), config.getoption("--on-cuda")
    unfit = {
        "rebuilds": not config.getoption("--rebuild"),
        "shim_only": on_gpu,
        "gpu_only": not on_gpu,
        "cpu_only": on_cuda,
        "slow_on_shim": on_cuda and not on_gpu,
    }
    share, seed = config.getoption("--sample"), config.getoption("--sample-seed")

    def is_chosen(item):
        # By its name alone, so that a test stays in the sample as others come and go.
        digest = hashlib.sha256(f"{seed} {item.nodeid}".encode()).digest()
        is_sampled = int.from_bytes(digest[:4]) < share * 2**32
        return is_sampled and not any(unfit.get(mark.name) for mark in item.iter_markers())

    config.hook.pytest_deselected(items=[item for item in items if not is_chosen(item)])
    items[:] = filter(is_chosen, items)


def pytest_sessionfinish(session):
    if hasattr(session.config, "workeroutput"):  # in one of pytest-xdist's processes
        session.config.workeroutput["tally"] = TALLY.as_plain_data()


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    if tally := getattr(node, "workeroutput", {}).get("tally"):  # one that crashed has none
        TALLY.add(**tally)


def pytest_terminal_summary(terminalreporter):
    if TALLY.opinfos:
        terminalreporter.section("PyTorch's OpInfo samples")
        for line in TALLY.lines():
            terminalreporter.line(line)
