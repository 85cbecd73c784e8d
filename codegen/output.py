"""Writes a set of files so that a build redoes only what changed, and a failure changes none."""

import fcntl
import os
import shutil
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path


def write_files(directory: Path, files: Mapping[str, str | Path]) -> None:
    """Gives each name its text, or a copy of a file. Unchanged files are left untouched.

    All are written under other names first, and then renamed. So a full disk leaves them as they
    were, and a program that has an old one loaded goes on running.
    """
    directory.mkdir(parents=True, exist_ok=True)
    paths = {directory / name: content for name, content in files.items()}
    with _one_writer(directory):
        try:
            changed = [path for path, content in paths.items() if _stage(path, content)]
            with _uninterrupted():
                for path in changed:
                    _staged(path).replace(path)
        finally:
            for path in paths:  # also those that a killed run left
                with suppress(OSError):
                    _staged(path).unlink()


def _staged(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def _stage(path: Path, content: str | Path) -> bool:
    """Returns whether the file is to change."""
    data = content.encode() if isinstance(content, str) else content.read_bytes()
    if path.exists() and path.read_bytes() == data:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        _staged(path).write_bytes(data)
    except OSError as error:  # that of a full disk names no file
        raise OSError(error.errno, error.strerror, str(path)) from None
    if isinstance(content, Path):
        shutil.copymode(content, _staged(path))
    return True


@contextmanager
def _one_writer(directory: Path) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS cannot lock a folder
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
