"""Tensor ops that are generated from a schema. docs/python.md is the manual."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import _native, _numpy, cuda, optim, sysconfig
from ._autocast import autocast
from ._autograd import enable_grad, no_grad, vjp
from ._library import Library, load_library, schemas
from ._native import (
    AutocastRegion,
    CallGraph,
    CastRecord,
    CastReport,
    Device,
    DType,
    MemoryFormat,
    Profiler,
    ProfileRow,
    Schema,
    SelectionRecorder,
    Tensor,
    autocast_dtype,
    cpu_cache_limit,
    cpu_cached_bytes,
    from_dlpack,
    get_num_threads,
    is_autocast_enabled,
    is_grad_enabled,
    manual_seed,
    set_cpu_cache_limit,
    set_num_threads,
)
from ._observe import ObservedCall, observe
from ._scaler import GradScaler
from ._tensor import tensor
from ._types import Number, TensorLike

__version__: str = _native.build_info()["version"]

bool = DType.bool
uint8 = DType.uint8
int8 = DType.int8
int16 = DType.int16
int32 = DType.int32
int64 = DType.int64
float16 = DType.float16
bfloat16 = DType.bfloat16
float32 = DType.float32
float64 = DType.float64

contiguous_format = MemoryFormat.contiguous_format
channels_last = MemoryFormat.channels_last

__all__ = [
    "AutocastRegion",
    "CallGraph",
    "CastRecord",
    "CastReport",
    "DType",
    "Device",
    "GradScaler",
    "Library",
    "MemoryFormat",
    "Number",
    "ObservedCall",
    "ProfileRow",
    "Profiler",
    "Schema",
    "SelectionRecorder",
    "Tensor",
    "TensorLike",
    "autocast",
    "autocast_dtype",
    "cpu_cache_limit",
    "cpu_cached_bytes",
    "cuda",
    "enable_grad",
    "from_dlpack",
    "get_num_threads",
    "is_autocast_enabled",
    "is_grad_enabled",
    "load_library",
    "manual_seed",
    "no_grad",
    "observe",
    "optim",
    "schemas",
    "set_cpu_cache_limit",
    "set_num_threads",
    "sysconfig",
    "tensor",
    "vjp",
]

_numpy.add_methods()

if _TYPE_CHECKING:
    from . import testing as testing
    from . import torch as torch
    from ._ops import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """These import PyTorch and the generator, so they are imported only when named."""
        if name not in ("testing", "torch"):
            raise AttributeError(f"module 'opsmith' has no attribute {name!r}")
        try:
            return _import_module(f".{name}", __name__)
        except ModuleNotFoundError as error:
            if error.name != "torch":
                raise
            raise AttributeError(str(error)) from None  # which is what `hasattr` expects

    _functions = _native.functions("opsmith")
    globals().update(_functions)
    __all__.extend([*DType.__members__, *MemoryFormat.__members__])
    __all__.extend(name for name in _functions if not name.startswith("_"))
