"""Where opsmith's headers and library are, and how to compile and link against them."""

import json
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from . import _native

__all__ = [
    "get_build_info",
    "get_cmake_dir",
    "get_compile_flags",
    "get_include",
    "get_lib",
    "get_link_flags",
    "get_nvcc_flags",
    "get_pkgconfig_dir",
]

# Not resolved: in a build folder, the package's files are links to scattered places.
_PACKAGE = Path(__file__).absolute().parent


def get_include() -> str:
    """The folder that holds `opsmith/opsmith.h`."""
    return str(_folder("include"))


def get_lib() -> str:
    """The folder that holds `libopsmith.so`."""
    return str(_folder("lib"))


def get_cmake_dir() -> str:
    """The value of `opsmith_DIR` for CMake's `find_package(opsmith)`."""
    return str(_plain_folder("lib") / "cmake/opsmith")


def get_pkgconfig_dir() -> str:
    """The folder that holds `opsmith.pc`, for `PKG_CONFIG_PATH`."""
    return str(_plain_folder("lib") / "pkgconfig")


def get_compile_flags(*, cuda: bool = False) -> list[str]:
    """The compiler's flags for C++20 code that includes opsmith. None needs quoting in a shell.

    With `cuda`, a library's generated tables refer to its CUDA kernels.
    """
    flags = [*_include_flags(), *_layout()["flags"].split()]
    return [*flags, "-DOPSMITH_WITH_CUDA"] if cuda else flags


def get_nvcc_flags() -> list[str]:
    """The same for nvcc and C++20 `.cu` files. The architectures are left to the caller."""
    host_flags = ",".join(_layout()["flags"].split())
    return [*_include_flags(), *_layout()["nvcc_flags"].split(), f"-Xcompiler={host_flags}"]


def get_link_flags(*, cuda: bool = False) -> list[str]:
    """The linker's flags, which also let the result find opsmith as it starts.

    With `cuda` they add the plug-in that opsmith would load, but not the toolkit's `-lcudart`.
    """
    flags = []
    for folder in _searched("lib", "highway_lib"):
        flags += [f"-L{folder}", f"-Wl,-rpath,{folder}"]
    return [*flags, *(_plugin_flags(_folder("lib")) if cuda else []), "-lopsmith", "-lhwy"]


def get_build_info() -> dict[str, Any]:
    """How this copy of opsmith was built, such as `is_cuda_build`, and what it runs on."""
    return dict(_native.build_info())


@cache
def _layout() -> dict[str, str]:
    """What the build wrote down: flags, and folders that are absolute or start at the package."""
    layout: dict[str, str] = json.loads((_PACKAGE / "_layout.json").read_bytes())
    return layout


def _folder(key: str) -> Path:
    return Path(os.path.normpath(_PACKAGE / _layout()[key]))


def _plain_folder(key: str) -> Path:
    folder = _folder(key)
    if folder.is_relative_to(_PACKAGE):  # files in it name each other by relative paths
        return _plain(_PACKAGE) / folder.relative_to(_PACKAGE)
    return _plain(folder.parent) / folder.name


def _searched(*keys: str) -> list[Path]:
    """Each of these folders that exists, once."""
    return [*dict.fromkeys(_plain_folder(key) for key in keys if _folder(key).is_dir())]


def _include_flags() -> list[str]:
    return [f"-I{folder}" for folder in _searched("include", "highway_include")]


def _plugin_flags(lib: Path) -> list[str]:
    if chosen := os.environ.get("OPSMITH_CUDA_PLUGIN"):
        plugin = Path(chosen).absolute()
        if not plugin.is_file():
            raise FileNotFoundError(f"OPSMITH_CUDA_PLUGIN names {chosen}, which is not a file")
        folder = _plain(plugin.parent)
        return [f"-L{folder}", f"-Wl,-rpath,{folder}", f"-l:{plugin.name}"]
    if not get_build_info()["is_cuda_build"]:
        raise FileNotFoundError(
            "this opsmith was built without CUDA; build it with -Dcuda=enabled where nvcc is found"
        )
    if not (lib / "libopsmith_cuda.so").is_file():
        raise FileNotFoundError(f"the CUDA plug-in is missing from {lib}; tools/env builds it")
    return ["-lopsmith_cuda"]


def _is_plain(path: Path) -> bool:
    """Whether a path survives an unquoted `$(...)`, `-Wl,` and a run-time search path."""
    return re.fullmatch(r"[\w./+@-]+", str(path), re.ASCII) is not None


def _plain(folder: Path) -> Path:
    """The folder, or a link to it in the user's cache if its own path is not plain."""
    if _is_plain(folder):
        return folder
    import hashlib

    link = _folder_for_links(folder) / f"package-{hashlib.sha256(bytes(folder)).hexdigest()[:16]}"
    try:
        link.symlink_to(folder)
    except FileExistsError:
        if not link.samefile(folder):
            raise
    return link


def _folder_for_links(target: Path) -> Path:
    import tempfile

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for folder in (
        cache.absolute() / "opsmith",
        Path(tempfile.gettempdir(), f"opsmith-{os.getuid()}"),
    ):
        if not _is_plain(folder):
            continue
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            continue
        # Programs load libraries through the link, so nobody else may be able to replace it.
        if folder.lstat().st_uid == os.getuid():
            return folder
    raise OSError(
        f"compiler flags cannot name {target}, and there is no place for a link to it: "
        "set XDG_CACHE_HOME to a folder of your own whose path is ASCII without spaces"
    )
