"""Decides whether two results differ by more than rounding explains."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

import opsmith

from .._native import DType, Tensor
from ._call import Call
from ._errors import OP_ERRORS, CheckError, NotRunError
from ._outputs import Array, Output, Outputs, are_same, count_of, differs, first_index, values_of


class Precision(NamedTuple):
    epsilon: float
    tolerance: float  # relative; the wider types leave room for long plain sums
    smallest: float  # of the normal numbers
    largest: float


PRECISIONS = {
    DType.bfloat16: Precision(2**-7, 2**-6, 2**-126, 2.0**128 - 2.0**120),
    DType.float16: Precision(2**-10, 2**-9, 2**-14, 65504),
    DType.float32: Precision(2**-23, 2**-16, 2**-126, 2.0**128 - 2.0**104),
    DType.float64: Precision(2**-52, 2**-40, 2**-1022, np.inf),
}
_NUDGES = 16
_EXACT_IN_FLOAT64 = 2**53


def coarsest(dtypes: Iterable[object]) -> DType:
    present = [each for each in dtypes if isinstance(each, DType)]
    return next((dtype for dtype in PRECISIONS if dtype in present), DType.float64)


@dataclass(frozen=True)
class Expectation:
    """What `compute(call)` gives is taken to be right."""

    call: Call
    compute: Callable[[Call], Outputs]
    source: str  # ends the sentence "... differs from"
    same_dtypes: bool = True
    rounds_to: DType = DType.float64  # beside the dtypes of the arguments and the results
    typical: Callable[[Array], Any] = np.median  # of the sizes, on which each error may draw

    def verify(self, actual: Outputs) -> None:
        expected = self.compute(self.call)
        if actual.keys() != expected.keys():
            raise CheckError(
                f"there are {len(actual)} results, but {len(expected)} in {self.source}"
            )
        for label, output in actual.items():
            wanted = expected[label]
            has_dtype = output.dtype == wanted.dtype or not self.same_dtypes
            if output.values.shape != wanted.values.shape or not has_dtype:
                raise CheckError(f"{label} is {output}, but {self.source} is {wanted}")
        if are_same(actual, expected):
            return
        dtypes = [tensor.dtype for tensor in self.call.tensors.values()]
        dtypes += [output.dtype for output in (*actual.values(), *expected.values())]
        dtype = coarsest([self.rounds_to, *self.call.with_defaults().values(), *dtypes])
        with np.errstate(all="ignore"):
            for label in actual:
                self._verify_values(label, actual[label], expected[label], dtype)

    def _verify_values(self, label: str, actual: Output, expected: Output, dtype: DType) -> None:
        stated = self.call.op.model.entry.test.tolerance
        tolerance = max(PRECISIONS[dtype].tolerance, stated)
        excess = _excess(actual, expected.values, tolerance, self.typical)
        if not excess.any():
            return
        wrong = np.asarray(excess > self._sensitivity(label, expected, dtype))
        if not wrong.any():
            # Results that wander by themselves would pass for sensitive ones.
            again = self.compute(replace(self.call))[label]
            wrong = _excess(again, expected.values, tolerance, self.typical) > 0
            if wrong.any():
                raise CheckError(f"{label} changes from run to run in {count_of(wrong)}")
            return
        if _is_random(self.call):
            raise NotRunError("the op draws random numbers, so its values were not compared")
        index = first_index(wrong)
        raise CheckError(
            f"{label} differs from {self.source} in {count_of(wrong)}: "
            f"{_shown(actual.values[index])} instead of {_shown(expected.values[index])}"
        )

    def _sensitivity(self, label: str, expected: Output, dtype: DType) -> Array:
        """How far each element moves when the inputs move by the tolerance.

        A sum that cancels, or a value next to a step, can be far off in a right kernel.
        """
        random = np.random.default_rng(0)
        tolerance = PRECISIONS[dtype].tolerance

        def nudge(_: str, tensor: Tensor) -> Tensor:
            if not tensor.dtype.is_floating_point:
                return tensor
            factors = 1 + tolerance * random.uniform(-1, 1, tensor.shape)
            return like(tensor, values_of(tensor) * factors)

        reach = np.zeros(expected.values.shape)
        for _ in range(_NUDGES):
            with suppress(*OP_ERRORS, NotRunError):  # it may leave the op's domain
                moved = self.compute(self.call.with_tensors(nudge)).get(label)
                if moved and moved.values.shape == reach.shape:
                    reach = np.maximum(reach, _distance(moved.values, expected.values))
        # An index that moves at all may go anywhere.
        return 2 * reach if expected.dtype.is_floating_point else np.where(reach > 0, np.inf, 0)


def like(tensor: Tensor, values: Array) -> Tensor:
    """Other values in the dtype, on the device and with the names of `tensor`."""
    made = opsmith.tensor(np.asarray(values), tensor.dtype, tensor.device)
    return made.rename(*tensor.names or [None])


def limits_of(dtype: DType) -> tuple[int, int]:
    if dtype == DType.bool:
        return 0, 1
    limits = np.iinfo(dtype.name)
    return int(limits.min), int(limits.max)


def _shown(value: float) -> str:
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def _distance(left: Array, right: Array) -> Array:
    gap = np.nan_to_num(np.maximum(np.abs(left - right), 0.0), nan=np.inf, posinf=np.inf)
    return np.where(differs(left, right), gap, 0)


def _excess(
    actual: Output, expected: Array, tolerance: float, typical: Callable[[Array], Any]
) -> Array:
    """By how much each element is further off than the tolerance allows."""
    if not actual.dtype.is_floating_point:
        # Where a narrow integer overflows, wrapping and saturating are both sound.
        low, high = limits_of(actual.dtype)
        fits = (low <= expected) & (expected <= high)
        if expected.dtype.kind == "f":
            fits &= (np.abs(expected) < _EXACT_IN_FLOAT64) & (expected == np.trunc(expected))
        return np.where(fits, _distance(actual.values, expected), 0)
    _, _, smallest, largest = PRECISIONS[actual.dtype]
    values, expected = (np.clip(each, -largest, largest) for each in (actual.values, expected))
    sizes = np.nan_to_num(np.abs(expected), posinf=0)
    # What cancels to nothing everywhere has no size of its own, and the samples are of about 1.
    has_size = (sizes > PRECISIONS[DType.float64].tolerance).any()
    allowed = tolerance * (sizes + (typical(sizes[sizes > 0]) if has_size else 1) + smallest)
    return np.asarray(np.maximum(_distance(values, expected) - allowed, 0))


def _is_random(call: Call) -> bool:
    """Whether the seed alone decides between different results."""
    with suppress(*OP_ERRORS):
        first, other, again = (call.run(seed=seed) for seed in (0, 1, 0))
        return are_same(first, again) and not are_same(first, other)
    return False
