"""What a call gave, copied to NumPy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._native import DType, Tensor

Array = NDArray[Any]


@dataclass(frozen=True)
class Output:
    values: Array
    dtype: DType

    def __str__(self) -> str:
        return describe(self.dtype, self.values.shape)

    @classmethod
    def of(cls, value: Tensor | float) -> "Output":
        if isinstance(value, Tensor):
            return cls(values_of(value), value.dtype)
        array = np.asarray(value)
        return cls(_widened(array), DType[array.dtype.name])


Outputs = dict[str, Output]  # by what a message calls each


def describe(dtype: DType, sizes: tuple[int, ...]) -> str:
    return f"{dtype.name}{list(sizes)}"


def values_of(tensor: Tensor) -> Array:
    """A copy, in float64 or int64."""
    return _widened(tensor.detach().to("cpu").numpy())


def label_results(returned: object) -> dict[str, Any]:
    """The tensors and numbers that an op returned."""
    if not isinstance(returned, list | tuple):
        return {} if returned is None else {"the result": returned}
    flat = [x for item in returned for x in (item if isinstance(item, list | tuple) else [item])]
    return {f"result {index}": item for index, item in enumerate(flat)}


def read_outputs(labelled: dict[str, Any]) -> Outputs:
    return {label: Output.of(value) for label, value in labelled.items()}


def differs(left: Array, right: Array | float) -> Array:
    """A mask of the elements that differ. One NaN is as good as another."""
    return np.asarray((left != right) & ~(np.isnan(left) & np.isnan(right)))


def are_same(left: Outputs, right: Outputs) -> bool:
    return left.keys() == right.keys() and all(
        np.array_equal(left[label].values, right[label].values, equal_nan=True) for label in left
    )


def first_index(mask: Array) -> tuple[int, ...]:
    return tuple(int(position) for position in np.argwhere(mask)[0])


def count_of(mask: Array) -> str:
    return f"{np.count_nonzero(mask)} of {mask.size} elements, first at {list(first_index(mask))}"


def _widened(array: Array) -> Array:
    # Unwritten memory may hold a signalling NaN.
    with np.errstate(invalid="ignore"):
        return array.astype(np.float64 if array.dtype.kind == "f" else np.int64, order="C")
