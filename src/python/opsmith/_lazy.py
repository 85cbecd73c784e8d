"""NumPy, which is slow to import and which many programs never need."""

from functools import cache
from typing import Any


@cache
def load_numpy() -> Any:
    """It is kept, since Python refuses even a repeated import while it exits."""
    import numpy

    return numpy
