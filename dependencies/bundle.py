"""Copies shared libraries, and those that they need, for a wheel to carry.

Each copy gets a name of its own, since a process that holds another OpenBLAS or Highway would
otherwise use one in place of the other.
"""

import argparse
import re
import shutil
import subprocess
from pathlib import Path

# These come with the C++ compiler, and a process must have only one of each.
_OF_THE_SYSTEM = re.compile(r"ld-linux|lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+|gomp|omp)\.so")


def bundle(library: Path, output: Path, patchelf: str) -> None:
    copy = output / _private_name(library)
    shutil.copyfile(library, copy)
    changes = [["--set-soname", copy.name], ["--set-rpath", "$ORIGIN"]]
    listing = subprocess.check_output(["ldd", library], text=True)
    paths = dict(re.findall(r"^\s*(\S+) => (/.*) \(0x", listing, re.MULTILINE))
    for name in subprocess.check_output([patchelf, "--print-needed", library], text=True).split():
        if _OF_THE_SYSTEM.match(name):
            continue
        if name not in paths:
            raise SystemExit(f"{library} needs {name}, which was not found")
        bundle(Path(paths[name]), output, patchelf)
        changes.append(["--replace-needed", name, _private_name(Path(paths[name]))])
    for change in changes:
        subprocess.run([patchelf, *change, copy], check=True)


def _private_name(library: Path) -> str:
    """The same in every wheel, since users' libraries record it."""
    return f"{library.name.partition('.')[0]}-opsmith.so"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path, nargs="+")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--patchelf", required=True)
    args = parser.parse_args()

    args.output.mkdir(parents=True, exist_ok=True)
    for library in args.libraries:
        bundle(library, args.output, args.patchelf)
        # A wheel holds no links, so a linker script gives `-l` its name.
        (args.output / library.name).write_text(f"INPUT({_private_name(library)})\n")


if __name__ == "__main__":
    main()
