"""Judging a result of ours by PyTorch's."""

import torch
from torch.testing._comparison import default_tolerances

from .exchange import tensors_in


def widen(value):
    """A floating tensor or dtype as float64; anything else as it is."""
    if isinstance(value, torch.dtype) and value.is_floating_point:
        return torch.float64
    if isinstance(value, torch.Tensor) and value.is_floating_point():
        return value.double()
    return value


def assert_same_kind(actual, expected):
    """The same dtypes and shapes, or the same value where a result is not a tensor."""

    def kinds(result):
        tensors = tensors_in(result)
        return [(t.dtype, tuple(t.shape)) for t in tensors] if tensors else result or None

    assert kinds(actual) == kinds(expected), f"got {kinds(actual)}, not {kinds(expected)}"


def assert_agrees(actual, expected, compute_exact, tolerances=None):
    """Each element must be close to PyTorch's, or to what PyTorch gives in float64.

    Close means within the default tolerances of torch.testing, or within those that `tolerances`
    has for the dtype. `compute_exact` gives the float64 results, and is called only if needed.
    """
    assert_same_kind(actual, expected)
    pairs = zip(tensors_in(actual), tensors_in(expected), strict=True)
    for index, (ours, theirs) in enumerate(pairs):
        rtol, atol = (tolerances or {}).get(ours.dtype) or default_tolerances(ours.dtype)
        good = _close(ours, theirs, rtol, atol)
        if good.all():
            continue
        exact = theirs
        if ours.is_floating_point():
            exact = tensors_in(compute_exact())[index]
            good |= _close(ours, exact.to(ours.dtype), rtol, atol)
        if not good.all():
            at = tuple((~good).nonzero()[0].tolist())
            raise AssertionError(
                f"{int((~good).sum())} of {good.numel()} elements of result {index} differ: at "
                f"{at} we give {ours[at].item()}, PyTorch {theirs[at].item()}, and in float64 "
                f"{exact[at].item()}"
            )


def _close(a, b, rtol, atol):
    if not a.is_floating_point():
        return a == b
    return torch.isclose(a.double(), b.double(), rtol, atol, equal_nan=True)
