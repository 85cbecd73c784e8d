"""Making a tensor from a copy of Python's or another library's data."""

from itertools import chain
from typing import Any

from ._lazy import load_numpy
from ._native import Device, DType, Tensor, from_dlpack


def tensor(
    data: object,
    dtype: DType | None = None,
    device: Device | str | None = None,
    *,
    requires_grad: bool = False,
) -> Tensor:
    """A copy of an array, a number or nested lists of numbers.

    An array keeps its dtype unless `dtype` is given. Python's floats give float32, its ints
    int64 and its bools bool. The copy has no history.
    """
    if dtype is not None and not isinstance(dtype, DType):
        raise TypeError(f"tensor: dtype must be an opsmith dtype, but is {dtype!r}")
    if device is not None and not isinstance(device, Device | str):
        raise TypeError(f"tensor: device must be a Device or str, but is {device!r}")
    array: Any = data
    if not hasattr(data, "__dlpack__") or hasattr(data, "__array_interface__"):
        array, dtype = _read_with_numpy(data, dtype)
    source = from_dlpack(array).detach()
    copy: Tensor = source.to(source.device if device is None else device, dtype, copy=True)
    return copy.requires_grad_(requires_grad)


def _read_with_numpy(data: Any, dtype: DType | None) -> tuple[Any, DType | None]:
    """An array that DLPack can share, and the dtype that its copy should have."""
    numpy = load_numpy()
    try:
        array = numpy.asarray(data)
        leaves = _leaf_types(data, array.ndim)
        if leaves <= {bool, int, float}:
            dtype = dtype or _python_dtype(leaves)
            return numpy.array(data, "float64" if dtype.is_floating_point else dtype.name), dtype
    except (ValueError, OverflowError) as error:
        raise ValueError(f"tensor: cannot read data: {error}") from None

    if array.dtype.name not in DType.__members__:
        found = array.dtype if hasattr(data, "dtype") else _names(leaves - {bool, int, float})
        raise TypeError(
            f"tensor: data must hold numbers of a dtype that opsmith has, but holds {found}"
        )
    if not array.dtype.isnative or any(stride % array.itemsize for stride in array.strides):
        array = array.astype(array.dtype.name)
    return array, dtype


def _leaf_types(data: object, depth: int) -> set[type]:
    items: list[Any] = [data]
    for _ in range(depth):
        if not all(isinstance(item, list | tuple | range) for item in items):
            break
        items = [*chain.from_iterable(items)]
    return set(map(type, items))


def _python_dtype(leaves: set[type]) -> DType:
    if float in leaves or not leaves:
        return DType.float32
    return DType.int64 if int in leaves else DType.bool


def _names(types: set[type]) -> str:
    return " and ".join(sorted(each.__name__ for each in types))
