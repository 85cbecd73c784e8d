"""What torch.compile must be told about the bridge."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from .. import _native
from ._description import BUILTIN


@cache
def invalidate_compiler_caches(library: ModuleType) -> None:
    """The caches on disk know an op by its name, so they would serve a rebuilt one's old parts."""
    digest = hashlib.sha256(_native.build_info()["version"].encode())
    for namespace in (BUILTIN, library.__name__):
        digest.update("".join(_native.descriptions(namespace)).encode())
    with suppress(OSError):  # a loaded library may have been deleted
        digest.update(Path(library.__file__ or "").read_bytes())  # for its shape rules
    torch.compiler.config.cache_key_tag += f" {library.__name__}:{digest.hexdigest()[:16]}"


def hide_from_dynamo(kernel: Callable[..., Any]) -> None:
    """After a graph break Dynamo would trace the kernel. Its own `disable` slows every call."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(kernel.__code__, frames._FrameExecStrategy(skip, skip))
