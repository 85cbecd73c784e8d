"""Where we differ from PyTorch on purpose. Each has a row of the same name in docs/pytorch.md."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Difference:
    name: str
    # Is given the call, PyTorch's result or exception, and ours.
    explains: Callable[..., bool]


def _says(outcome, pattern):
    return isinstance(outcome, Exception) and re.search(pattern, str(outcome)) is not None


def _only_torch_refuses(pattern, *names):
    return lambda call, theirs, ours: (
        (not names or call.name in names)
        and _says(theirs, pattern)
        and not isinstance(ours, Exception)
    )


def _only_we_refuse(pattern, *names):
    return lambda call, theirs, ours: (not names or call.name in names) and _says(ours, pattern)


PYTHON_ONLY_CHECKS = "No checks of `torch.nn.functional`"

DIFFERENCES = [
    Difference("`out` may overlap", _only_torch_refuses("refer to a single memory location")),
    Difference(
        "`out` may have another dtype",
        _only_torch_refuses("Expected (out tensor to have dtype|the dtype for input and out)"),
    ),
    Difference(
        "Integers are scaled by integers", _only_we_refuse("(alpha|beta) must be an integer")
    ),
    Difference("`batch_norm` needs channels", _only_we_refuse("at least 2-d", "batch_norm")),
    Difference(
        "`group_norm` may be empty", _only_torch_refuses("greater than 0, got 0", "group_norm")
    ),
    Difference(
        "Losses of integers do not wrap",
        lambda call, *_: call.name == "margin_ranking_loss" and call.args[0].dtype == torch.uint8,
    ),
]
