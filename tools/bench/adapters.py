"""How each Python library takes inputs, names its functions and gives results.

Each imports its library only when it is made, so a process holds just the one that it times.
"""

import ctypes
import sys
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from string import ascii_lowercase
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .workload import Input, Library, Result, Workload


class Adapter(Protocol):
    def prepare(self, workload: Workload) -> tuple[str, dict[str, Any]]:
        """The statement to time, and the values of its names."""

    def result(self, value: Any, workload: Workload) -> Result: ...
    def set_threads(self, count: int) -> None: ...
    def autocast(self) -> AbstractContextManager[Any]: ...


@cache
def find_swiglu(library: Library) -> Any:
    if library in (Library.OPSMITH, Library.BRIDGE):
        import opsmith

        from .programs import build_library

        fused = opsmith.load_library(build_library("fused"))
        return (opsmith.torch.register(fused) if library is Library.BRIDGE else fused).swiglu
    import torch
    from torch.nn.functional import silu

    def swiglu(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
        return silu(gate) * up

    if library is Library.CUSTOM_OP:
        torch.library.custom_op("peer::swiglu", swiglu, mutates_args=())
        torch.ops.peer.swiglu(torch.ones(1), torch.ones(1))  # the first call imports for seconds
        return torch.ops.peer.swiglu
    return swiglu


class Eager(ABC):
    """A library that runs a workload's statement as it is written."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._find = cache(self.find)
        # Neighbouring rows share inputs: up to four, in three dtypes.
        self._input = lru_cache(maxsize=12)(self._make_input)

    @abstractmethod
    def find(self, name: str) -> Any: ...

    @abstractmethod
    def tensor(self, array: NDArray[np.float32], dtype: str) -> Any: ...

    def prepare(self, workload: Workload) -> tuple[str, dict[str, Any]]:
        names = {
            ascii_lowercase[seed]: self._input(each, seed, workload.dtype)
            for seed, each in enumerate(workload.inputs)
        }
        if workload.setup:
            return workload.statement, names | workload.setup(self._library, workload)
        used = compile(workload.statement, "<statement>", "eval").co_names
        functions = {name: self._find(name) for name in used if name not in names}
        return workload.statement, names | functions

    def _make_input(self, wanted: Input, seed: int, dtype: str) -> Any:
        tensor = self.tensor(wanted.stored(seed), dtype)
        return self.find("permute")(tensor, wanted.permutation) if wanted.order else tensor


class Opsmith(Eager):
    def __init__(self, library: Library = Library.OPSMITH) -> None:
        import opsmith

        super().__init__(library)
        self.opsmith = opsmith

    def find(self, name: str) -> Any:
        if name == "swiglu":
            return find_swiglu(Library.OPSMITH)
        return getattr(self.opsmith, name)

    def tensor(self, array: NDArray[np.float32], dtype: str) -> Any:
        return self.opsmith.tensor(array, self.opsmith.DType[dtype])

    def result(self, value: Any, workload: Workload) -> Result:
        return Result.of(value.dtype.name, value.numpy())

    def set_threads(self, count: int) -> None:
        self.opsmith.set_num_threads(count)

    def autocast(self) -> AbstractContextManager[Any]:
        return self.opsmith.autocast(self.opsmith.bfloat16)


class Torch(Eager):
    def __init__(self) -> None:
        import torch

        super().__init__(Library.TORCH)
        self.torch = torch
        self.inference = torch.inference_mode()
        self.inference.__enter__()  # for the life of the process

    def find(self, name: str) -> Any:
        functional = self.torch.nn.functional
        if name == "swiglu":
            return find_swiglu(Library.TORCH)
        if name == "contiguous":
            return self.torch.Tensor.contiguous
        if name == "log_sigmoid":
            return functional.logsigmoid
        # Where both have a function, that in `functional` only adds a layer of Python.
        found = getattr(self.torch, name, None) or getattr(functional, name, None)
        return found or getattr(self.torch._C._nn, name)

    def tensor(self, array: NDArray[np.float32], dtype: str) -> Any:
        return self.torch.tensor(array, dtype=getattr(self.torch, dtype))

    def result(self, value: Any, workload: Workload) -> Result:
        dtype = str(value.dtype).removeprefix("torch.")
        if dtype != "bfloat16":
            return Result.of(dtype, value.numpy())
        from ml_dtypes import bfloat16

        return Result.of(dtype, value.view(self.torch.int16).numpy().view(bfloat16))

    def set_threads(self, count: int) -> None:
        self.torch.set_num_threads(count)

    def autocast(self) -> AbstractContextManager[Any]:
        return self.torch.autocast("cpu", self.torch.bfloat16)


class Reference(Torch):
    """PyTorch in float64, on inputs that were rounded to the workload's dtype.

    What a workload's `setup` gives is left as it is, and runs outside autocast.
    """

    def prepare(self, workload: Workload) -> tuple[str, dict[str, Any]]:
        if workload.autocast and not workload.setup:
            workload = replace(workload, dtype="bfloat16")
        return super().prepare(replace(workload, autocast=False))

    def tensor(self, array: NDArray[np.float32], dtype: str) -> Any:
        return super().tensor(array, dtype).double()

    def result(self, value: Any, workload: Workload) -> Result:
        result = super().result(value, workload)
        if not value.is_floating_point():
            return result
        return replace(result, dtype="bfloat16" if workload.autocast else workload.dtype)

    def autocast(self) -> AbstractContextManager[Any]:
        return nullcontext()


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


class TorchOps(Torch):
    """An op that was added to `torch.ops`: ours, or one made with `custom_op`."""

    def __init__(self, library: Library) -> None:
        super().__init__()
        self._library = library

    def find(self, name: str) -> Any:
        return find_swiglu(self._library) if name == "swiglu" else super().find(name)

    def set_threads(self, count: int) -> None:
        super().set_threads(count)
        if self._library is Library.BRIDGE:
            import opsmith

            opsmith.set_num_threads(count)


class Numpy(Eager):
    def __init__(self) -> None:
        super().__init__(Library.NUMPY)

    def find(self, name: str) -> Any:
        return getattr(np, name)

    def tensor(self, array: NDArray[np.float32], dtype: str) -> Any:
        return array.astype(dtype)

    def result(self, value: Any, workload: Workload) -> Result:
        return Result.of(value.dtype.name, value)

    def set_threads(self, count: int) -> None:
        """NumPy's own loops have one thread."""

    def autocast(self) -> AbstractContextManager[Any]:
        return nullcontext()


def make_adapter(library: Library) -> Adapter:
    if library is Library.ONNX_RUNTIME:
        from .onnx_runtime import OnnxRuntime

        return OnnxRuntime()
    if library in (Library.BRIDGE, Library.CUSTOM_OP):
        return TorchOps(library)
    if library in (Library.OPSMITH, Library.OWN_PARTS):
        return Opsmith(library)
    return {
        Library.REFERENCE: Reference,
        Library.TORCH: Torch,
        Library.TORCH_COMPILE: TorchCompile,
        Library.NUMPY: Numpy,
    }[library]()
