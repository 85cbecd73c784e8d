"""Autocast regions as a context manager and a decorator."""

from collections.abc import Callable, Mapping
from threading import get_ident

from ._decorate import Parameters, Result, call_within
from ._native import AutocastRegion, DType, begin_region


class autocast:  # noqa: N801
    """A region in which each op casts its arguments as its policy says.

    `dtype` is float16 or bfloat16. `overrides` gives ops other policies, as in `{"mm": "fp32"}`.
    One object can be entered many times, and by many threads; each entry is a new region of the
    thread that enters.
    """

    def __init__(
        self, dtype: DType, enabled: bool = True, overrides: Mapping[str, str] | None = None
    ) -> None:
        if not isinstance(dtype, DType):
            raise TypeError(
                f"autocast: dtype must be opsmith.float16 or opsmith.bfloat16, but is {dtype!r}"
            )
        if not isinstance(enabled, bool):
            raise TypeError(f"autocast: enabled must be bool, but is {enabled!r}")
        self._dtype = dtype
        self._enabled = enabled
        self._overrides = dict(overrides or {})
        if not all(isinstance(text, str) for pair in self._overrides.items() for text in pair):
            raise TypeError(f"autocast: overrides must map str to str, but is {overrides!r}")
        self._open: list[tuple[int, AutocastRegion]] = []

    def __enter__(self) -> AutocastRegion:
        region = begin_region(self._dtype, self._enabled)
        try:
            for op, policy in self._overrides.items():
                region.set_policy(op, policy)
        except BaseException:
            region._end()
            raise
        self._open.append((get_ident(), region))
        return region

    def __exit__(self, *exception: object) -> None:
        entries = self._open.copy()
        # A generator may be closed by another thread than the one that ran it.
        entry = ([entry for entry in entries if entry[0] == get_ident()] or entries)[-1]
        self._open.remove(entry)
        entry[1]._end()

    def __call__(self, function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        """Makes each call of `function` a region."""
        return call_within(self, function)
