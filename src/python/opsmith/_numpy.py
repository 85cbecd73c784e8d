"""The methods of Tensor that go through NumPy."""

from typing import TYPE_CHECKING, Any, cast

from ._lazy import load_numpy
from ._native import DType, Tensor
from ._tensor import tensor

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

# `array + tensor` arrives as a ufunc. This is the method of the tensor that then serves it.
_REFLECTED_OPERATORS = {
    "add": "__radd__",
    "subtract": "__rsub__",
    "multiply": "__rmul__",
    "divide": "__rtruediv__",
    "floor_divide": "__rfloordiv__",
    "remainder": "__rmod__",
    "power": "__rpow__",
    "matmul": "__rmatmul__",
    "bitwise_and": "__rand__",
    "bitwise_or": "__ror__",
    "bitwise_xor": "__rxor__",
    "left_shift": "__rlshift__",
    "right_shift": "__rrshift__",
    "equal": "__eq__",
    "not_equal": "__ne__",
    "less": "__gt__",
    "less_equal": "__ge__",
    "greater": "__lt__",
    "greater_equal": "__le__",
}


def numpy(self: Tensor) -> "NDArray[Any]":
    """A NumPy array that shares this memory, or for bfloat16 a float32 copy."""
    if self.device != "cpu":
        hint = "" if self.device == "meta" else '; copy it first with .to("cpu")'
        raise ValueError(f"numpy: the tensor must be on cpu, but is on {self.device}{hint}")
    shared = self.to(DType.float32) if self.dtype is DType.bfloat16 else self
    return cast("NDArray[Any]", load_numpy().from_dlpack(shared))


def tolist(self: Tensor) -> Any:
    """The values as nested lists of Python numbers, or as one number if the tensor is 0-d."""
    return numpy(self.to("cpu")).tolist()


def __array__(  # noqa: N807
    self: Tensor, dtype: "DTypeLike | None" = None, copy: bool | None = None
) -> "NDArray[Any]":
    if copy is False and self.dtype is DType.bfloat16:
        raise ValueError("NumPy has no bfloat16, so it cannot take this tensor without a copy")
    return cast("NDArray[Any]", load_numpy().array(numpy(self), dtype=dtype, copy=copy))


def __array_ufunc__(  # noqa: N807
    self: Tensor, ufunc: Any, method: str, *inputs: Any, **options: Any
) -> Any:
    """Gives an operator with a tensor on its right to opsmith, and any other ufunc to NumPy."""
    reflected = getattr(self, _REFLECTED_OPERATORS.get(ufunc.__name__, ""), None)
    if reflected is not None and method == "__call__" and not options and inputs[1] is self:
        result = reflected(inputs[0])
        if isinstance(result, Tensor):
            return result

    def as_array(value: Any) -> Any:
        return numpy(value) if isinstance(value, Tensor) else value

    options = {name: as_array(value) for name, value in options.items()}
    if "out" in options:
        # A write to the float32 copy of a bfloat16 tensor would be lost, so that is an error.
        options["out"] = tuple(
            __array__(out, copy=False) if isinstance(out, Tensor) else out for out in options["out"]
        )
    return getattr(ufunc, method)(*map(as_array, inputs), **options)


def __reduce__(self: Tensor) -> tuple[Any, ...]:  # noqa: N807
    values, is_trained = numpy(self.detach().to("cpu")), self.requires_grad and self.is_leaf
    return _restore, (values, self.dtype, str(self.device), self.names, is_trained)


def _restore(
    array: object, dtype: DType, device: str, names: tuple[str | None, ...], is_trained: bool
) -> Tensor:
    copy = tensor(array, dtype, device)
    named: Tensor = (copy.rename(*names) if any(names) else copy).detach()
    return named.requires_grad_(is_trained)


def add_methods() -> None:
    for method in (numpy, tolist, __array__, __array_ufunc__, __reduce__):
        setattr(Tensor, method.__name__, method)
