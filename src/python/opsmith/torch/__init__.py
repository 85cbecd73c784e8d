"""A library's ops as PyTorch's own. docs/pytorch-bridge.md is the manual."""

from types import ModuleType
from typing import Any

try:
    import torch
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    message = "opsmith.torch needs PyTorch 2.13 or later, which is not installed"
    raise ModuleNotFoundError(message, name="torch") from None

import opsmith

from .. import _native
from ._compiler import invalidate_compiler_caches
from ._description import BUILTIN, ops_of
from ._registration import register_ops

__all__ = ["register"]


def register(library: ModuleType) -> Any:
    """Makes each op of the library `torch.ops.<namespace>.<op>`, and returns that namespace.

    `library` comes from `load_library`, or is `opsmith` itself for the built-in ops. Registering
    it again changes nothing.
    """
    if library is not opsmith and not isinstance(library, opsmith.Library):
        raise TypeError(
            f"register: library must come from load_library or be opsmith, but is {library!r}"
        )
    _native.use_torch(getattr(torch.Tensor, "__dlpack_c_exchange_api__", None))
    namespace = BUILTIN if library is opsmith else library.__name__
    register_ops(ops_of(namespace).values())
    invalidate_compiler_caches(library)
    return getattr(torch.ops, namespace)
