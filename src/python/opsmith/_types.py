"""The names that annotations use for what ops accept."""

from typing import Any, Protocol, TypeAlias

Number: TypeAlias = bool | int | float


class TensorLike(Protocol):
    """An opsmith.Tensor, or an array of any library that has DLPack."""

    def __dlpack__(self) -> Any: ...
