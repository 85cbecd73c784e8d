"""The sizes of an op's results, in terms of the symbolic sizes of its arguments."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import torch

from ._aten import call_twin, find_twin
from ._description import Op, Values
from ._expressions import evaluate
from ._parts import run_parts
from ._values import tensors_of, unpack


def symbolic_sizes(op: Op, values: Values) -> list[Sequence[Any]] | None:
    """For each new tensor, or None if only compiled code knows. The values have been checked."""
    names = op.named(values)
    if op.operands:
        return [_formula_sizes(op, names, evaluate(op.operands, names))]
    if op.shape:
        return [evaluate(op.shape, names)]
    if op.mutates:  # running it would be traced as a change
        return None
    if find_twin(op):
        # Below autograd, PyTorch decomposes `nll_loss` in a way that misreads its `reduction`.
        autograd = torch.DispatchKey.AutogradFunctionality
        with (
            _ignoring_refusal(),
            torch._C._SetExcludeDispatchKeyGuard(autograd, False),
            torch.no_grad(),
        ):
            return _sizes_in(op, call_twin(op, [_widened(value) for value in values]))
    return _sizes_in(op, run_parts(op, values)) if op.parts else None


def _widened(value: Any) -> Any:
    """PyTorch picks a float32 convolution's method by its batch size, which adds guards."""
    if isinstance(value, torch.dtype):
        return torch.float64 if value.is_floating_point else value
    if isinstance(value, torch.Tensor) and value.is_floating_point():
        return value.double()
    return value


@contextmanager
def _ignoring_refusal() -> Iterator[None]:
    """PyTorch refuses some dtypes and symbolic sizes that we take, and logs a backtrace too."""
    logger = logging.getLogger("torch._subclasses.fake_tensor")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with suppress(RuntimeError, ValueError, IndexError, AssertionError):
            yield
    finally:
        logger.disabled = was_disabled


def _sizes_in(op: Op, returned: Any) -> list[Sequence[Any]]:
    return [tensor.shape for tensor in tensors_of(unpack(returned, len(op.results)))]


def _formula_sizes(op: Op, names: dict[str, Any], tensors: list[torch.Tensor]) -> Sequence[Any]:
    sizes: Sequence[Any] = torch.broadcast_shapes(*(tensor.shape for tensor in tensors))
    if op.body == "pointwise":
        reduces = any((each.name, each.base) == ("reduction", "int") for each in op.arguments)
        return [] if reduces and names["reduction"] != 0 else sizes
    if op.body == "window":
        return _window_sizes(op, names, sizes)
    dim = names.get("dim")
    dims = dim if isinstance(dim, list) else [] if dim is None else [dim]
    reduced = {int(each) % max(len(sizes), 1) for each in dims} or range(len(sizes))
    if names.get("keepdim"):
        return [1 if index in reduced else size for index, size in enumerate(sizes)]
    return [size for index, size in enumerate(sizes) if index not in reduced]


def _window_sizes(op: Op, names: dict[str, Any], sizes: Sequence[Any]) -> Sequence[Any]:
    rank = next(each.repeat for each in op.arguments if each.name == "kernel_size")

    def setting(name: str, absent: Sequence[Any]) -> Sequence[Any]:
        values = names.get(name) or absent
        return [*values] * (rank // len(values))

    def count(size: Any, kernel: Any, stride: Any, padding: Any, dilation: Any) -> Any:
        room = size + 2 * padding - dilation * (kernel - 1) - 1
        if not names.get("ceil_mode"):
            return room // stride + 1
        # The last window must start before the padding at the end.
        return torch.sym_min(room + stride - 1, size + padding - 1) // stride + 1

    kernel = setting("kernel_size", ())
    settings = (
        kernel,
        setting("stride", kernel),
        setting("padding", [0]),
        setting("dilation", [1]),
    )
    return [*sizes[:-rank], *map(count, sizes[-rank:], *settings)]
