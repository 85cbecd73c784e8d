"""Builds and checks the PyTorch extension in the given folder, and prints the build's seconds.

Unlike our time, this leaves out the start of Python and the imports.
"""

import sys
import time

import torch
from torch.utils import cpp_extension

from .commands import SOURCES


def main() -> None:
    source = str(SOURCES / "libraries/fused_extension.cpp")
    start = time.perf_counter()
    extension = cpp_extension.load("fused", [source], ["-O2"], build_directory=sys.argv[1])
    seconds = time.perf_counter() - start

    gate, up = torch.randn(2, 256, 4096)
    torch.testing.assert_close(extension.swiglu(gate, up), torch.nn.functional.silu(gate) * up)
    print(seconds)


if __name__ == "__main__":
    main()
