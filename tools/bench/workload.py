"""What is run, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

FLOAT32 = ("float32",)
HALVES = ("float16", "bfloat16")
BYTES = "uint8"
AUTOCAST = "autocast"
ITEM_SIZES = {BYTES: 1, "float16": 2, "bfloat16": 2, "float32": 4, "int64": 8}

# Large inputs repeat after this many values, as drawing them all would take longer than timing the
# ops. It is a prime, so rows do not repeat.
_PERIOD = 1_000_003
_SAMPLES = 1 << 16


class BenchmarkError(Exception):
    """Something did not build, did not run, or gave a wrong result."""


class UnsupportedError(BenchmarkError):
    """A peer lacks the op, the dtype or the layout."""


class Library(Enum):
    OPSMITH = "opsmith"
    OPSMITH_CPP = "opsmith from C++"
    BRIDGE = "opsmith through torch.ops"
    OWN_PARTS = "own parts"
    REFERENCE = "the reference"
    TORCH = "PyTorch"
    TORCH_COMPILE = "torch.compile"
    CUSTOM_OP = "torch.library.custom_op"
    LIBTORCH = "libtorch"
    ONNX_RUNTIME = "ONNX Runtime"
    NUMPY = "NumPy"


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]
    bounds: tuple[float, float] | None = None  # of uniform values; otherwise they are normal
    order: tuple[int, ...] | None = None  # of the dimensions in memory, outermost first
    is_weight: bool = False  # so that ONNX Runtime may prepare it ahead

    def stored(self, seed: int) -> NDArray[np.float32]:
        """The values in the order of memory, the same in every process."""
        shape = [self.shape[dim] for dim in self.order] if self.order else self.shape
        return np.resize(_random_values(self.bounds, seed)[: prod(shape)], shape)

    @property
    def permutation(self) -> list[int] | None:
        """What turns the stored array into the input."""
        return [int(dim) for dim in np.argsort(self.order)] if self.order else None


@dataclass(frozen=True)
class Workload:
    """A statement that means the same to each library. Its inputs are `a`, `b` and so on.

    In Python, its other names are those that `setup` gives, or else the library's functions. In
    C++, it is a key in calls/*.cpp.
    """

    label: str
    statement: str
    inputs: tuple[Input, ...] = ()
    dtype: str = "float32"
    autocast: bool = False  # to bfloat16, in a region that stays open over the calls
    has_result: bool = True
    flops: float = 0
    slack: float = 1  # multiplies the tolerance
    # Called in each library's process, once for each thread count. It is pickled by its name.
    setup: Callable[[Library, "Workload"], dict[str, Any]] | None = None
    setup_bytes: int = 0  # what a call reads of the tensors that `setup` gives

    @property
    def precision(self) -> str:
        return AUTOCAST if self.autocast else self.dtype

    @property
    def input_bytes(self) -> int:
        elements = sum(prod(each.shape) for each in self.inputs)
        return elements * ITEM_SIZES[self.dtype] + self.setup_bytes

    def in_every_dtype(self) -> list["Workload"]:
        """Only float32 keeps the slack, as the rounding to 16 bits dwarfs what it allows for."""
        return [self, *(replace(self, dtype=dtype, slack=1) for dtype in HALVES)]

    def __str__(self) -> str:
        return f"{self.label}, {self.precision}"


@dataclass(frozen=True)
class Result:
    """What a statement returned. A large array is represented by a sample of its elements."""

    dtype: str
    shape: tuple[int, ...]
    values: NDArray[np.float64] = field(repr=False)

    @classmethod
    def of(cls, dtype: str, array: NDArray[Any]) -> "Result":
        return cls(dtype, array.shape, array.flat[sample_indices(array.size)].astype(np.float64))

    @property
    def bytes(self) -> int:
        return prod(self.shape) * ITEM_SIZES[self.dtype]


def dimensions(*shape: int) -> str:
    return "x".join(map(str, shape))


@cache
def sample_indices(size: int) -> NDArray[np.int64]:
    """All of them, or else both ends, where loops go wrong, and a scattering between."""
    if size <= _SAMPLES:
        return np.arange(size)
    end = _SAMPLES // 8
    between = np.random.default_rng(0).integers(end, size - end, _SAMPLES - 2 * end)
    return np.concatenate([np.arange(end), np.sort(between), np.arange(size - end, size)])


@cache
def _random_values(bounds: tuple[float, float] | None, seed: int) -> NDArray[np.float32]:
    random = np.random.default_rng(seed)
    if bounds is None:
        return random.standard_normal(_PERIOD, np.float32)
    return random.uniform(*bounds, _PERIOD).astype(np.float32)
