"""The values of a call: walking their tensors, and turning PyTorch's types into ours."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import optimization_hint

from .. import _native
from ._description import Parameter, Values

TORCH_DTYPES: dict[_native.DType, torch.dtype] = {
    dtype: getattr(torch, dtype.name) for dtype in _native.DType
}
_OUR_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}
_MEMORY_FORMATS = {
    torch.contiguous_format: _native.MemoryFormat.contiguous_format,
    torch.channels_last: _native.MemoryFormat.channels_last,
    torch.preserve_format: None,
}

# What stands for a size that depends on data. It is large enough for most windows and counts.
_UNKNOWN_SIZE = 1024


def tensors_of(value: Any) -> list[torch.Tensor]:
    """Those in one value, or in nested lists of values."""
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_of(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def map_tensors(function: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [map_tensors(function, item) for item in value]
    return function(value) if isinstance(value, torch.Tensor) else value


def _shares_memory(tensor: torch.Tensor, others: Sequence[torch.Tensor]) -> bool:
    is_alias_of = torch._C._is_alias_of  # type: ignore[attr-defined]
    return any(is_alias_of(tensor, other) for other in others)


def copy_shared(value: Any, changed: Sequence[torch.Tensor]) -> Any:
    """The value with a copy of each tensor that a write to `changed` may reach."""
    return map_tensors(lambda each: each.clone() if _shares_memory(each, changed) else each, value)


def pack(results: Values) -> Any:
    """As an op returns them."""
    return results[0] if len(results) == 1 else tuple(results) or None


def unpack(returned: Any, count: int) -> list[Any]:
    return [returned] if count == 1 else list(returned) if count else []


def our_dtype(dtype: torch.dtype) -> _native.DType:
    if dtype not in _OUR_DTYPES:
        raise TypeError(f"opsmith has no dtype for {dtype}")
    return _OUR_DTYPES[dtype]


def our_low_type(low: torch.dtype | None) -> _native.DType | None:
    return None if low is None else our_dtype(low)


def _our_memory_format(memory_format: torch.memory_format) -> _native.MemoryFormat | None:
    if memory_format not in _MEMORY_FORMATS:
        raise TypeError(f"opsmith has no memory format for {memory_format}")
    return _MEMORY_FORMATS[memory_format]


def with_index(device: torch.device) -> torch.device:
    """A bare `cuda` means PyTorch's current device, which need not be ours."""
    is_bare = device.type == "cuda" and device.index is None
    return torch.device("cuda", torch.cuda.current_device()) if is_bare else device


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "ScalarType": our_dtype,
    "MemoryFormat": _our_memory_format,
    "Device": lambda device: str(with_index(device)),
}


def make_converter(parameters: Sequence[Parameter]) -> Callable[[Values], Values]:
    """Gives a function from PyTorch's values to those that the native calls take."""
    places = [(i, _CONVERTERS[p.base]) for i, p in enumerate(parameters) if p.base in _CONVERTERS]

    def convert(values: Values) -> Values:
        converted = list(values)
        for index, converter in places:
            if converted[index] is not None:
                converted[index] = converter(converted[index])
        return converted

    return convert if places else lambda values: values


def example(number: Any) -> Any:
    """What a symbolic number is in the call being traced. Asking adds no guard."""
    if isinstance(number, torch.SymInt):
        return optimization_hint(number, fallback=_UNKNOWN_SIZE)
    if isinstance(number, torch.SymFloat | torch.SymBool):
        return number.node.hint
    return number


def examples(numbers: Sequence[Any]) -> list[Any]:
    return [example(number) for number in numbers]
