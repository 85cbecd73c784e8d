"""Decides whether two results differ by more than rounding explains."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import opsmith

from .._native import DType, Tensor
from ._call import Call
from ._errors import OP_ERRORS, CheckError, NotRunError
from ._outputs import Array, Output, Outputs, are_same, count_of, differs, first_index, values_of


class Precision(NamedTuple):
    epsilon: float
    tolerance: float  # relative; the wider types leave room for long plain sums
    largest: float


PRECISIONS = {
    DType.bfloat16: Precision(2**-7, 2**-6, 2.0**128 - 2.0**120),
    DType.float16: Precision(2**-10, 2**-9, 65504),
    DType.float32: Precision(2**-23, 2**-16, 2.0**128 - 2.0**104),
    DType.float64: Precision(2**-52, 2**-40, np.inf),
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
        dtypes = [tensor.dtype for tensor in self.call.tensors.values()]
        dtypes += [output.dtype for output in (*actual.values(), *expected.values())]
        dtype = coarsest([self.rounds_to, *self.call.with_defaults().values(), *dtypes])
        with np.errstate(all="ignore"):
            for label in actual:
                self._verify_values(label, actual[label], expected[label], dtype)

    def _verify_values(self, label: str, actual: Output, expected: Output, dtype: DType) -> None:
        stated = self.call.op.model.entry.test.tolerance
        excess = _excess(actual, expected.values, max(PRECISIONS[dtype].tolerance, stated))
        if not excess.any():
            return
        wrong = np.asarray(excess > self._sensitivity(label, expected, dtype))
        if not wrong.any():
            return
        if _is_random(self.call):
            raise NotRunError("the op draws random numbers, so its values were not compared")
        index = first_index(wrong)
        raise CheckError(
            f"{label} differs from {self.source} in {count_of(wrong)}: "
            f"{actual.values[index]:.9g} instead of {expected.values[index]:.9g}"
        )

    def _sensitivity(self, label: str, expected: Output, dtype: DType) -> Array:
        """How far each element moves when the inputs move by their rounding error.

        A sum that cancels, or a value next to a step, can be far off in a right kernel.
        """
        random = np.random.default_rng(0)
        epsilon = PRECISIONS[dtype].epsilon

        def nudge(_: str, tensor: Tensor) -> Tensor:
            if not tensor.dtype.is_floating_point:
                return tensor
            factors = 1 + 2 * epsilon * random.uniform(-1, 1, tensor.shape)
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


def _distance(left: Array, right: Array) -> Array:
    gap = np.nan_to_num(np.maximum(np.abs(left - right), 0.0), nan=np.inf, posinf=np.inf)
    return np.where(differs(left, right), gap, 0)


def _excess(actual: Output, expected: Array, tolerance: float) -> Array:
    """By how much each element is further off than the tolerance allows."""
    if not actual.dtype.is_floating_point:
        # Where a narrow integer overflows, wrapping and saturating are both sound.
        limits = np.iinfo("uint8" if actual.dtype == DType.bool else actual.dtype.name)
        fits = (limits.min <= expected) & (expected <= limits.max)
        if expected.dtype.kind == "f":
            fits &= np.abs(expected) < _EXACT_IN_FLOAT64
        return np.where(fits, _distance(actual.values, expected), 0)
    largest = PRECISIONS[actual.dtype].largest
    values, expected = (np.clip(each, -largest, largest) for each in (actual.values, expected))
    sizes = np.nan_to_num(np.abs(expected), posinf=0)
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 0
    smallest = 2.0**-14 if actual.dtype == DType.float16 else 2.0**-126  # that is normal
    allowed = tolerance * (sizes + typical + smallest)
    return np.asarray(np.maximum(_distance(values, expected) - allowed, 0))


def _is_random(call: Call) -> bool:
    """Whether the seed alone decides between different results."""
    with suppress(*OP_ERRORS):
        first, other, again = (call.run(seed=seed) for seed in (0, 1, 0))
        return are_same(first, again) and not are_same(first, other)
    return False
