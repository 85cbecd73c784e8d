"""Runs programs as a user would: in a process of their own, with no help from the environment."""

import os
import subprocess
import sys
from pathlib import Path

import opsmith

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/library"
PACKAGE = Path(opsmith.__file__).absolute().parent

# What a shell, Ninja, a depfile or the linker would each trip over.
ODD_NAME = "my öps $HOME (1), 世界"

FAILURE = (1, 2)  # as a status: build tools differ

HEADING = "version: 1\nnamespace: {}\nops:\n"


def pkg_config_path(folder):
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PKG_CONFIG_PATH")]))


def run(*command, status=0, cwd=None, **variables):
    """Checks the exit status, and that there is no traceback."""
    dropped = ("LD_LIBRARY_PATH", "LDFLAGS", "CXXFLAGS")
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    folders = (ROOT / "tools/bin", Path(sys.executable).parent, os.environ["PATH"])
    environment |= {"PATH": os.pathsep.join(map(str, folders)), "PYTHONPATH": PACKAGE.parent}
    environment["PKG_CONFIG_PATH"] = pkg_config_path(opsmith.sysconfig.get_pkgconfig_dir())
    result = subprocess.run(
        command, cwd=cwd, env=environment | variables, capture_output=True, text=True, check=False
    )
    assert result.returncode in (status if status is FAILURE else [status]), (
        result.stdout + result.stderr
    )
    assert "Traceback" not in result.stderr
    return result


def write_schema(folder, entries, namespace="mine"):
    path = folder / "ops.yaml"
    path.write_text(HEADING.format(namespace) + entries)
    return path


def snapshot(folder):
    """The contents and time of every file, but those of `opsmith build`'s own work."""
    return {
        str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_file() and ".build" not in path.relative_to(folder).parts
    }
