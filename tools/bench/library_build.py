"""Times the build of a one-op library from cold, beside the same op as a PyTorch extension."""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from . import programs
from .commands import CORES, NO_COMPILER_CACHE, PYTHON_MODULE, run
from .measure import SKIPPED, Effort
from .model import BenchmarkError, Comparison

_TARGET = 5


def measure_library_build(effort: Effort) -> Comparison:
    ours = [_time_opsmith_build()]
    theirs: float | str = SKIPPED
    if effort.compiles_peers:
        theirs = _time_extension_build()  # too slow to repeat
        ours += [_time_opsmith_build(), _time_opsmith_build()]
    return Comparison("swiglu", CORES, median(ours), "PyTorch extension", theirs, _TARGET)


def _time_opsmith_build() -> float:
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        programs.build_library("fused", Path(folder), NO_COMPILER_CACHE)
        return time.perf_counter() - start


def _time_extension_build() -> float | str:
    script = (*PYTHON_MODULE, f"{__package__}.torch_extension")
    with TemporaryDirectory() as folder:
        try:
            environment = programs.torch_compiler_environment() | NO_COMPILER_CACHE
            printed = run(*script, folder, environment=environment)
        except BenchmarkError as error:
            return f"cannot run: {error}"
    return float(printed.split()[-1])
