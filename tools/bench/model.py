"""What is measured, and what comes of it."""

from dataclasses import dataclass, field
from enum import Enum

import numpy as np
from numpy.typing import NDArray


class BenchmarkError(Exception):
    """Something did not build, did not run, or gave a wrong result."""


class Library(Enum):
    OPSMITH = "opsmith"
    OPSMITH_CPP = "opsmith from C++"
    TORCH = "PyTorch"
    TORCH_COMPILE = "torch.compile"
    LIBTORCH = "libtorch"
    NUMPY = "NumPy"


@dataclass(frozen=True)
class Workload:
    """A statement that means the same to each library. Its inputs are `a`, `b` and so on.

    In Python, its other names are the library's functions. In C++, it is a key in calls/*.cpp.
    """

    statement: str
    shapes: tuple[tuple[int, ...], ...]
    dtype: str = "float32"
    bounds: tuple[float, float] | None = None  # of uniform inputs; otherwise they are normal
    autocast: bool = False  # to bfloat16

    def inputs(self) -> list[NDArray[np.float32]]:
        """The same in every process. Each library casts them to `dtype`."""
        random = np.random.default_rng(0)
        arrays = (
            random.uniform(*self.bounds, shape) if self.bounds else random.standard_normal(shape)
            for shape in self.shapes
        )
        return [array.astype(np.float32) for array in arrays]

    def __str__(self) -> str:
        shapes = dict.fromkeys("x".join(map(str, shape)) for shape in self.shapes)
        text = f"{self.statement}, {' by '.join(shapes)} {self.dtype}"
        return f"{text}, autocast" if self.autocast else text


@dataclass(frozen=True)
class Row:
    workload: Workload
    target: float | None = None  # the least ratio of the peer's time to ours
    peer: Library = Library.TORCH
    peer_dtype: str | None = None  # if not the workload's


@dataclass(frozen=True)
class Suite:
    title: str
    rows: list[Row]
    ours: Library = Library.OPSMITH
    threaded: bool = True


@dataclass(frozen=True)
class Result:
    """What a statement returned."""

    dtype: str
    values: NDArray[np.float64] = field(repr=False)


@dataclass(frozen=True)
class Comparison:
    """Two times in seconds. Where the peer has none, `peer_time` says why."""

    name: str
    threads: int
    our_time: float
    peer: str
    peer_time: float | str
    target: float | None

    @property
    def ratio(self) -> float | None:
        return None if isinstance(self.peer_time, str) else self.peer_time / self.our_time


@dataclass(frozen=True)
class Figure:
    """A measure of our own, which has a limit and no peer."""

    name: str
    value: float
    limit: float
    unit: str
