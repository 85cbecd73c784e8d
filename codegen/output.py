"""Writes generated files so that a build redoes only what changed."""

import os
from collections.abc import Mapping
from pathlib import Path


def write_files(directory: Path, files: Mapping[str, str]) -> None:
    """Leaves unchanged files untouched. If the disk fills up, all files stay as they were."""
    staged: dict[Path, Path] = {}
    try:
        for name, text in files.items():
            path, data = directory / name, text.encode()
            if path.is_file() and path.read_bytes() == data:
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            staged[path] = path.with_name(f".{path.name}.{os.getpid()}")
            staged[path].write_bytes(data)
        for path, temporary in staged.items():
            temporary.replace(path)
    finally:
        for temporary in staged.values():
            temporary.unlink(missing_ok=True)
