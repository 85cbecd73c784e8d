"""The method: check each side's result, and then time the sides in turn."""

from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from .commands import CORES
from .model import BenchmarkError, Comparison, Library, Result, Row, Suite, Workload
from .workers import Worker, Workers

# These tell a wrong computation from another order of rounding. The tests check accuracy.
_TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "bfloat16": 1.6e-2}


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds: float  # of one turn
    compiles_peers: bool


FULL = Effort(rounds=7, seconds=0.08, compiles_peers=True)
QUICK = Effort(rounds=1, seconds=0.002, compiles_peers=False)

SKIPPED = "skipped by --quick"


class Session:
    def __init__(self, workers: Workers, effort: Effort) -> None:
        self._workers = workers
        self._effort = effort
        self._absent: dict[Library, str] = {}
        if not effort.compiles_peers:
            self._absent = {Library.LIBTORCH: SKIPPED, Library.TORCH_COMPILE: SKIPPED}

    def measure(self, suite: Suite) -> list[Comparison]:
        counts = sorted({1, CORES}) if suite.threaded else [1]
        return [self._compare(suite.ours, row, threads) for threads in counts for row in suite.rows]

    def _compare(self, ours: Library, row: Row, threads: int) -> Comparison:
        theirs = replace(row.workload, dtype=row.peer_dtype or row.workload.dtype)
        self._check(ours, row.workload, threads)
        sides = [(self._workers.plain(ours), row.workload)]
        if self._can_run(row.peer, theirs, threads):
            self._check(row.peer, theirs, threads)
            sides += [(worker, theirs) for worker in self._workers.variants(row.peer)]

        our_time, *peer_times = self._median_times(sides, threads)
        peer = f"{row.peer.value} in {row.peer_dtype}" if row.peer_dtype else row.peer.value
        peer_time = min(peer_times) if peer_times else self._absent[row.peer]
        return Comparison(str(row.workload), threads, our_time, peer, peer_time, row.target)

    def _can_run(self, peer: Library, workload: Workload, threads: int) -> bool:
        """A peer that needs a compiler may fail, and its rows then say why."""
        if peer in (Library.LIBTORCH, Library.TORCH_COMPILE) and peer not in self._absent:
            try:
                for worker in self._workers.variants(peer):
                    worker.result(workload, threads)
            except BenchmarkError as error:
                self._absent[peer] = f"cannot run: {error}"
        return peer not in self._absent

    def _check(self, library: Library, workload: Workload, threads: int) -> None:
        """Every side must agree with eager PyTorch, and so with the others."""
        try:
            if (result := self._workers.plain(library).result(workload, threads)) is not None:
                expected = self._workers.plain(Library.TORCH).result(workload, threads)
                assert expected is not None
                check_agreement(result, expected)
        except BenchmarkError as error:
            raise BenchmarkError(f"{workload}, by {library.value}: {error}") from None

    def _median_times(self, sides: list[tuple[Worker, Workload]], threads: int) -> list[float]:
        batches: list[list[float]] = [[] for _ in sides]
        for _ in range(self._effort.rounds):
            for (worker, workload), times in zip(sides, batches, strict=True):
                times.extend(worker.times(workload, threads, self._effort.seconds))
        return [median(times) for times in batches]


def check_agreement(result: Result, expected: Result) -> None:
    def describe(each: Result) -> str:
        return f"{each.dtype}{list(each.values.shape)}"

    if describe(result) != describe(expected):
        raise BenchmarkError(f"expected PyTorch's {describe(expected)}, but got {describe(result)}")
    tolerance = _TOLERANCES.get(expected.dtype, 0)
    # A sum that cancels keeps the error of its terms, which a typical element stands for.
    typical = np.median(np.abs(expected.values))
    close = np.isclose(result.values, expected.values, rtol=tolerance, atol=tolerance * typical)
    if not close.all():
        index = np.argmin(close)
        raise BenchmarkError(
            f"expected PyTorch's {expected.values.flat[index]:.9g} as element {index}, "
            f"but got {result.values.flat[index]:.9g}"
        )
