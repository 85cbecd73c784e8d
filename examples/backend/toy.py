"""Importing this makes "toy" a device. It expects libtoy.so in its own folder."""

import ctypes
from pathlib import Path

# The back end must join the core that Python uses, so that one is loaded first.
import opsmith  # noqa: F401

_library = ctypes.CDLL(str(Path(__file__).absolute().with_name("libtoy.so")))
_library.toy_register.restype = ctypes.c_char_p
if _error := _library.toy_register():
    raise ImportError(_error.decode())
