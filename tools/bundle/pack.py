"""usage: python -m bundle.pack FILE

Packs the built package as it is. tools/gpu-bundle builds it first.
"""

import os
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

from opsmith import sysconfig

from .layout import DEPENDENCIES, PACKAGE, ROOT, SPARE_PACKAGES, SPARES

MOST_BYTES = 48 << 20

_BUILT_PACKAGE = Path(sysconfig.get_lib()).parent
_SOURCES = (
    "docs",
    "examples",
    "pyproject.toml",
    "tests/__init__.py",
    "tests/conftest.py",
    "tests/cuda",
    "tests/ops",
    "tests/python",
    "tools/bench",
    "tools/bundle",
)
# Every Linux has these, and PyTorch must get the copies that its machine has.
_OF_THE_SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")

Entry = tuple[Path, Path]  # a name in the archive, and the file


def pack(archive: Path, most_bytes: int = MOST_BYTES) -> int:
    """Returns the size. An earlier archive stays if this one is too large."""
    with TemporaryDirectory(dir=archive.parent) as scratch:
        partial = Path(scratch, "archive")
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as output:
            for name, file in _entries():
                if name == PACKAGE / "lib/libopsmith.so":  # an archive holds no links
                    output.writestr(str(name), f"INPUT({file.resolve().name})\n")
                elif ".so" in name.suffixes:
                    output.write(_stripped(file, Path(scratch)), name)
                else:
                    output.write(file, name)
        size = partial.stat().st_size
        if size >= most_bytes:
            sys.exit(f"error: the bundle has {size:,} bytes, and must stay under {most_bytes:,}")
        partial.replace(archive)
    return size


def _entries() -> Iterator[Entry]:
    yield Path("__main__.py"), Path(__file__).with_name("start.py")
    for source in _SOURCES:
        yield from _files(Path(source), ROOT / source)
    yield from _files(PACKAGE, _BUILT_PACKAGE)
    yield from _native_dependencies()
    for module, project in SPARE_PACKAGES.items():
        for file in distribution(project).files or ():
            # Compiled parts are for this machine's Python, and these packages can do without.
            if ".." not in file.parts and file.suffix not in (".so", ".pyc"):
                yield SPARES / module / file, Path(file.locate())


def _files(name: Path, path: Path) -> Iterator[Entry]:
    """Follows links, but not the one to the folder of all the environment's libraries."""
    if path.is_file():
        yield name, path
    elif name != DEPENDENCIES and not path.name.startswith((".", "__pycache__")):
        for child in sorted(path.iterdir()):
            yield from _files(name / child.name, child)


def _native_dependencies() -> Iterator[Entry]:
    listing = subprocess.check_output(["ldd", _BUILT_PACKAGE / "lib/libopsmith.so"], text=True)
    for name, file in re.findall(r"^\s*([^/\s]+) => (/.*) \(0x", listing, re.MULTILINE):
        if not _OF_THE_SYSTEM.match(name):
            yield DEPENDENCIES / name, Path(file)
        if name.startswith("libhwy."):  # `opsmith build` links it
            yield DEPENDENCIES / "libhwy.so", Path(file)


def _stripped(library: Path, scratch: Path) -> Path:
    subprocess.run(["strip", "--strip-unneeded", "-o", scratch / "library", library], check=True)
    return scratch / "library"


def main() -> None:
    archive = Path(sys.argv[1]).absolute()
    if not (_BUILT_PACKAGE / "lib/libopsmith_cuda.so").is_file():
        sys.exit("error: the CUDA plug-in has not been built")
    if not (_BUILT_PACKAGE / "_native.abi3.so").is_file():
        sys.exit("error: only a build with Python 3.12 or later serves other versions of Python")
    if not os.access(archive.parent, os.W_OK) or archive.is_dir():
        sys.exit(f"error: cannot write the file {archive}")
    size = pack(archive)
    architectures = ", ".join(f"sm_{n}" for n in sysconfig.get_build_info()["gpu_architectures"])
    print(f"{archive}: {size / 2**20:.1f} MiB, for {architectures} and later chips")


if __name__ == "__main__":
    main()
