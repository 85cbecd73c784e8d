"""Recording the ops that a block of code calls."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from . import _native
from ._native import Schema


class ObservedCall(NamedTuple):
    """A call as its caller made it, before any cast."""

    schema: Schema
    form: str  # "plain", "out" or "in_place"
    arguments: tuple[Any, ...]  # all of them, defaults included
    results: tuple[Any, ...]  # empty if the op raised
    depth: int  # 0 for the program's own calls, 1 for the parts of those, and so on


@contextmanager
def observe() -> Iterator[list[ObservedCall]]:
    """Gives a list that holds, once the block has ended, the calls that this thread made in it."""
    calls: list[ObservedCall] = []
    recorder = _native.Recorder()
    try:
        with recorder:
            yield calls
    finally:
        calls.extend(ObservedCall(*call) for call in recorder.calls())
