"""Writes and runs the Ninja file of a shared library."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .errors import CommandError

_RUNNING = ".running"

# A bar has no escape, but Ninja splits a line before it expands variables. What a failed command
# leaves must go, since Ninja would take it for the last good output if the flags were changed back.
_RULES = """\
bar = |

rule compile
  command = $compile -MD -MF $out.d -c $in -o $out || { rm -f $out; exit 1; }
  depfile = $out.d
  deps = gcc
  description = compiling $name

rule link
  command = $link $in -o $out $libraries || { rm -f $out; exit 1; }
  description = linking $out
"""


def describe_build(
    target: str,
    units: Mapping[str, tuple[Path, Sequence[str]]],
    link: Sequence[str],
    libraries: Sequence[str],
) -> str:
    """The text of build.ninja. `units` gives each object file its source and compiler command."""
    lines = [_RULES]
    for name, (source, command) in units.items():
        lines += [
            f"build {_escape(name)}: compile {_escape(str(source))}",
            f"  compile = {_escape(shlex.join(command))}",
            f"  name = {_escape(source.name)}",
        ]
    lines += [
        f"build {_escape(target)}: link {' '.join(map(_escape, units))}",
        f"  link = {_escape(shlex.join(link))}",
        f"  libraries = {_escape(shlex.join(libraries))}",
    ]
    return "\n".join(lines) + "\n"


def run_ninja(folder: Path, jobs: int | None, *, verbose: bool) -> str | None:
    """Shows progress and the tools' messages on stderr. If the build fails, returns those too."""
    # The one installed beside opsmith serves even if its environment is not active.
    ninja = shutil.which("ninja") or shutil.which("ninja", path=Path(sys.executable).parent)
    if ninja is None:
        raise CommandError.of("ninja was not found; install it with `pip install ninja`")
    command = [ninja, "-k", "0", "-j", str(jobs or len(os.sched_getaffinity(0)))]
    (folder / _RUNNING).touch()
    with subprocess.Popen(
        [*command, "--verbose"] if verbose else command,
        cwd=folder,
        env=os.environ | {"LC_ALL": "C", "NINJA_STATUS": "[%f/%t] "},  # the messages are parsed
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        try:
            messages = _relay(process.stdout or ())
        except BaseException:
            process.terminate()  # Ninja then stops its compilers, and removes what they wrote
            raise
        finally:
            if process.wait() >= 0:
                (folder / _RUNNING).unlink()
    return messages if process.returncode != 0 else None


def discard_if_abandoned(folder: Path) -> None:
    """After Ninja was killed its outputs may be cut short, and its compilers may still write."""
    if (folder / _RUNNING).exists():
        with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as trash:
            folder.rename(Path(trash, folder.name))


def _relay(output: Iterable[str]) -> str:
    messages = []
    lines = iter(output)
    for line in lines:
        if line.startswith("FAILED: "):
            next(lines, None)  # the command, which --verbose has already shown
        elif not line.startswith(("ninja: no work", "ninja: build stopped")):
            print(line, end="", file=sys.stderr, flush=True)
            messages.append(line)
    return "".join(messages)


def _escape(text: str) -> str:
    if "\n" in text or "\r" in text:
        raise CommandError.of(f"a path or flag cannot hold a line break: {text!r}")
    for character in "$ :":
        text = text.replace(character, f"${character}")
    return text.replace("|", "${bar}")
