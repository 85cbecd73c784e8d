"""A process that times the Python library named by its argument. It reads and writes pickles."""

import os
import pickle
import sys
import time
import timeit
import traceback
from contextlib import nullcontext
from functools import cache, lru_cache
from string import ascii_lowercase
from typing import Any

from .adapters import ADAPTERS, Adapter
from .model import BenchmarkError, Library, Result, Workload

# Many short batches, so that the median is of those that the scheduler did not interrupt.
_BATCHES = 100


class Server:
    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._find = cache(adapter.find)
        # A row has at most two workloads, and older inputs would only fill the memory.
        self._names = lru_cache(maxsize=2)(self._bind_names)

    def answer(self, workload: Workload, threads: int, seconds: float) -> Result | list[float]:
        """The result if `seconds` is 0, and otherwise the time of a call in each batch."""
        self._adapter.set_threads(threads)
        names = self._names(workload)
        with self._adapter.autocast() if workload.autocast else nullcontext():
            if seconds == 0:
                return self._adapter.result(eval(workload.statement, names))
            return _time_batches(timeit.Timer(workload.statement, globals=names), seconds)

    def _bind_names(self, workload: Workload) -> dict[str, Any]:
        names = {
            name: self._adapter.tensor(array, workload.dtype)
            for name, array in zip(ascii_lowercase, workload.inputs(), strict=False)
        }
        used = compile(workload.statement, "<statement>", "eval").co_names
        return names | {name: self._find(name) for name in used if name not in names}


def _time_batches(timer: timeit.Timer, seconds: float) -> list[float]:
    timer.timeit(1)  # wakes the threads, and refills the caches after another library's turn
    calls = 1
    while timer.timeit(calls) < seconds / _BATCHES / 2:
        calls *= 2
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        times.append(timer.timeit(calls) / calls)
    return times


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints is not a reply
    server = Server(ADAPTERS[Library[sys.argv[1]]]())
    while True:
        try:
            request = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        reply: object
        try:
            reply = server.answer(*request)
        except Exception as error:
            traceback.print_exc()
            reply = BenchmarkError(f"{type(error).__name__}: {error}".splitlines()[0])
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    main()
