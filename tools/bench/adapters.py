"""How each Python library takes inputs, names its functions and gives results.

Each imports its library only when it is made, so a process holds just the one that it times.
"""

import ctypes
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .model import Library, Result


class Adapter(Protocol):
    def find(self, name: str) -> Any: ...
    def tensor(self, array: NDArray[np.float32], dtype: str) -> Any: ...
    def result(self, tensor: Any) -> Result: ...
    def set_threads(self, count: int) -> None: ...
    def autocast(self) -> AbstractContextManager[Any]: ...


class Opsmith:
    def __init__(self) -> None:
        import opsmith

        self.opsmith = opsmith

    def find(self, name: str) -> Any:
        from .programs import build_library

        if name == "swiglu":
            return self.opsmith.load_library(build_library("fused")).swiglu
        return getattr(self.opsmith, name)

    def tensor(self, array: NDArray[np.float32], dtype: str) -> Any:
        return self.opsmith.tensor(array, self.opsmith.DType[dtype])

    def result(self, tensor: Any) -> Result:
        return Result(tensor.dtype.name, tensor.numpy().astype(np.float64))

    def set_threads(self, count: int) -> None:
        self.opsmith.set_num_threads(count)

    def autocast(self) -> AbstractContextManager[Any]:
        return self.opsmith.autocast(self.opsmith.bfloat16)


class Torch:
    def __init__(self) -> None:
        import torch

        self.torch = torch
        self.inference = torch.inference_mode()
        self.inference.__enter__()  # for the life of the process

    def find(self, name: str) -> Any:
        functional = self.torch.nn.functional
        if name == "swiglu":
            return lambda gate, up: functional.silu(gate) * up
        # Where both have a function, that in `functional` only adds a layer of Python.
        return getattr(self.torch, name, None) or getattr(functional, name)

    def tensor(self, array: NDArray[np.float32], dtype: str) -> Any:
        return self.torch.tensor(array, dtype=getattr(self.torch, dtype))

    def result(self, tensor: Any) -> Result:
        return Result(str(tensor.dtype).removeprefix("torch."), tensor.double().numpy())

    def set_threads(self, count: int) -> None:
        self.torch.set_num_threads(count)

    def autocast(self) -> AbstractContextManager[Any]:
        return self.torch.autocast("cpu", self.torch.bfloat16)


class TorchCompile(Torch):
    def __init__(self) -> None:
        super().__init__()
        from torch._inductor import cpu_vec_isa

        # conda's libtorch does not export SLEEF, which vector loops call. PyTorch's test of those
        # then fails, and it silently writes scalar ones. So load SLEEF, and skip the test.
        if (sleef := Path(sys.prefix, "lib/libsleef.so")).exists():
            ctypes.CDLL(sleef, ctypes.RTLD_GLOBAL)
            self.torch._inductor.config.cpp.vec_isa_ok = True
        self.has_vectors = bool(cpu_vec_isa.pick_vec_isa())

    def find(self, name: str) -> Any:
        if not self.has_vectors:
            raise RuntimeError("it would write scalar loops here, and be no fair peer")
        return self.torch.compile(super().find(name), fullgraph=True, dynamic=False)


class Numpy:
    def find(self, name: str) -> Any:
        return getattr(np, name)

    def tensor(self, array: NDArray[np.float32], dtype: str) -> Any:
        return array.astype(dtype)

    def result(self, tensor: Any) -> Result:
        return Result(tensor.dtype.name, tensor.astype(np.float64))

    def set_threads(self, count: int) -> None:
        """NumPy's own loops have one thread."""

    def autocast(self) -> AbstractContextManager[Any]:
        return nullcontext()


ADAPTERS: dict[Library, Callable[[], Adapter]] = {
    Library.OPSMITH: Opsmith,
    Library.TORCH: Torch,
    Library.TORCH_COMPILE: TorchCompile,
    Library.NUMPY: Numpy,
}
