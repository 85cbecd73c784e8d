"""Turning PyTorch's arguments into ours, and our results into PyTorch's."""

import torch

import opsmith

DTYPES = {getattr(torch, dtype.name): dtype for dtype in opsmith.DType}
REFUSALS = (ValueError, TypeError, IndexError, RuntimeError)  # what our ops raise for bad input

_MAX_RANK = 16
_MEMORY_FORMATS = {
    torch.contiguous_format: opsmith.contiguous_format,
    torch.channels_last: opsmith.channels_last,
    torch.preserve_format: None,
}


class UnsupportedTypeError(Exception):
    """A value is of a type that opsmith does not have. The message names the type."""


def map_values(function, value):
    """Applies `function` to each value in nested lists, tuples and dicts."""
    if isinstance(value, dict):
        return {key: map_values(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_values(function, item) for item in value]
    return function(value)


def map_tensors(function, value):
    is_tensor = (torch.Tensor, opsmith.Tensor)
    return map_values(lambda item: function(item) if isinstance(item, is_tensor) else item, value)


def tensors_in(value):
    found = []
    map_tensors(found.append, value)
    return found


def describe(value):
    """PyTorch's arguments as text, without their elements."""

    def describe_tensor(tensor):
        layout = "" if tensor.is_contiguous() else f" strides {list(tensor.stride())}"
        return f"{tensor.dtype}{list(tensor.shape)}{layout}"

    return str(map_tensors(describe_tensor, value)).replace("torch.", "").replace("'", "")


def to_opsmith(value):
    """The same value in our types. Tensors share their memory."""
    return map_values(_to_opsmith, value)


def to_torch(value):
    return map_tensors(lambda tensor: torch.from_dlpack(tensor.to("cpu")), value)


def _to_opsmith(value):
    if isinstance(value, torch.Tensor):
        _to_opsmith(value.dtype)
        _to_opsmith(value.device)
        if value.ndim > _MAX_RANK:
            raise UnsupportedTypeError(f"more than {_MAX_RANK} dimensions")
        if value.layout != torch.strided:
            raise UnsupportedTypeError("sparse tensors")
        return opsmith.from_dlpack(value.detach())
    if isinstance(value, complex) or (isinstance(value, torch.dtype) and value.is_complex):
        raise UnsupportedTypeError("complex numbers")
    if isinstance(value, torch.device):
        return str(value)
    for kind, ours in ((torch.dtype, DTYPES), (torch.memory_format, _MEMORY_FORMATS)):
        if isinstance(value, kind):
            if value not in ours:
                raise UnsupportedTypeError(str(value))
            return ours[value]
    return value
