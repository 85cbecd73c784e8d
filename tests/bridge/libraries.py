"""Builds the libraries that these tests load. As a program, it builds them in the given folder."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = {"kinds": ROOT / "tests/bridge/library", "gated": ROOT / "examples/pytorch"}


def build_libraries(folder):
    """Each goes in `build/<namespace>`, where the manual has it."""
    for name, source in SOURCES.items():
        build = [sys.executable, "-m", "opsmith", "build", source / "ops.yaml"]
        subprocess.run([*build, *source.glob("*.cpp"), "-o", folder / "build" / name], check=True)


if __name__ == "__main__":
    build_libraries(Path(sys.argv[1]))
