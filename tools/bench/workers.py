"""One process for each library. They take turns, and all but one are stopped at any time."""

import os
import pickle
import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from . import programs
from .commands import PYTHON_MODULE
from .model import BenchmarkError, Library, Result, Workload

# With these, glibc reuses freed blocks, and PyTorch stops paying for fresh pages.
KEEP_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}


class Worker(ABC):
    def __init__(self, command: Sequence[str | Path], environment: Mapping[str, str]) -> None:
        self._process = subprocess.Popen(
            command,
            env={**os.environ, **environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # If this process is killed, the kernel hangs up on a stopped group that it orphans.
            process_group=0,
        )

    def result(self, workload: Workload, threads: int) -> Result | None:
        """None if the statement returns nothing."""
        result: Result | None = self._ask(workload, threads, 0)
        return result

    def times(self, workload: Workload, threads: int, seconds: float) -> list[float]:
        """The seconds that a call took in each of some batches, which last about `seconds`."""
        times: list[float] = self._ask(workload, threads, seconds)
        return times

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()

    @abstractmethod
    def _ask(self, workload: Workload, threads: int, seconds: float) -> Any: ...

    @contextmanager
    def _turn(self, request: bytes) -> Iterator[IO[bytes]]:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None
        assert replies is not None
        self._process.send_signal(signal.SIGCONT)
        try:
            requests.write(request)
            requests.flush()
            yield replies
        except (EOFError, BrokenPipeError):
            raise BenchmarkError(f"its process exited with {self._process.wait()}") from None
        finally:
            # Idle OpenMP threads spin for up to 200 ms, which would slow the next library.
            self._process.send_signal(signal.SIGSTOP)


class PythonWorker(Worker):
    """The other end is python_worker.py."""

    def _ask(self, workload: Workload, threads: int, seconds: float) -> Any:
        with self._turn(pickle.dumps((workload, threads, seconds))) as replies:
            reply = pickle.load(replies)
        if isinstance(reply, BenchmarkError):
            raise reply
        return reply


class CppWorker(Worker):
    """The other end is calls/worker.h, which has one thread and float32 inputs."""

    def _ask(self, workload: Workload, threads: int, seconds: float) -> Any:
        numbers: list[object] = [len(workload.shapes)]
        for array in workload.inputs():
            numbers += [array.ndim, *array.shape, *array.flat]
        request = f"{workload.statement}\n{seconds} {workload.autocast:d}\n"
        with self._turn(f"{request}{' '.join(map(str, numbers))}\n".encode()) as replies:
            reply = replies.readline().decode()
            if not reply:
                raise EOFError
        if seconds > 0:
            return [float(word) for word in reply.split()]
        if reply.isspace():
            return None
        dtype, sizes, values = reply.split(";")
        shape = [int(size) for size in sizes.split()]
        return Result(dtype, np.array(values.split(), np.float64).reshape(shape))


class Workers:
    """Starts each library's processes when they are first needed."""

    def __init__(self) -> None:
        self._started: dict[tuple[Library, bool], Worker] = {}

    def plain(self, library: Library) -> Worker:
        return self._get(library, keep_pages=False)

    def variants(self, library: Library) -> list[Worker]:
        """The processes whose best time is the library's."""
        if library in (Library.TORCH, Library.TORCH_COMPILE, Library.LIBTORCH):
            return [self.plain(library), self._get(library, keep_pages=True)]
        return [self.plain(library)]

    def close(self) -> None:
        for worker in self._started.values():
            worker.close()

    def _get(self, library: Library, *, keep_pages: bool) -> Worker:
        if (library, keep_pages) not in self._started:
            self._started[library, keep_pages] = _start(library, KEEP_PAGES if keep_pages else {})
        return self._started[library, keep_pages]


def _start(library: Library, environment: dict[str, str]) -> Worker:
    if library is Library.OPSMITH_CPP:
        return CppWorker([programs.opsmith_program()], environment)
    if library is Library.LIBTORCH:
        return CppWorker([programs.libtorch_program()], environment)
    if library is Library.TORCH_COMPILE:
        environment = environment | programs.torch_compiler_environment()
    return PythonWorker([*PYTHON_MODULE, f"{__package__}.python_worker", library.name], environment)
