"""Joins units into fewer, since most of clang-tidy's time goes to the headers that they share."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from .units import Unit

_MOST_UNITS = 16

_NOT_CODE = re.compile(
    r'//.*|/\*(?s:.*?)\*/|R"\((?s:.*?)\)"|"(?:\\.|[^"\\\n])*"|^#.*', re.MULTILINE
)
_TOKEN = re.compile(r"\bnamespace\b[\w:\s]*\{|::|->|\w+|\S")
_QUOTED_INCLUDE = re.compile(r'^#include "(.*)"', re.MULTILINE)
_NOT_NAMES = {"TEST", "TEST_F", "TEST_P", "T", "__launch_bounds__", "class", "operator", "requires"}


class Batch:
    def __init__(self) -> None:
        self.units: list[Unit] = []
        self._private: set[str] = set()
        self._used: set[str] = set()

    def add(self, unit: Unit, private: set[str], used: set[str]) -> bool:
        """Takes the unit, unless its names could be mistaken for those of one that is here."""
        is_other = self.units and _family(self.units[0]) != _family(unit)
        clashes = self._private & used or self._used & private
        if is_other or clashes or len(self.units) == _MOST_UNITS:
            return False
        self.units.append(unit)
        self._private |= private
        self._used |= used
        return True

    def text(self) -> str:
        """The files' own text and not includes of them, since some checks see only a main file."""
        return "\n".join(_standalone(unit.path) for unit in self.units)


def make_batches(units: Iterable[Unit]) -> list[Batch]:
    batches: list[Batch] = []
    for unit in units:
        names = [*_names(unit.checked.read_text())]
        private = {name for name, is_private in names if is_private}
        used = {name for name, _ in names}
        if not any(batch.add(unit, private, used) for batch in batches):
            batches.append(Batch())
            batches[-1].add(unit, private, used)
    return batches


def _family(unit: Unit) -> tuple[object, ...]:
    """Files of one namespace, which are compiled alike."""
    parts = unit.checked.parts
    return unit.flags, next((part for part in ("cpu", "composite") if part in parts), None)


def _names(source: str) -> Iterator[tuple[str, bool]]:
    """Each name that is looked up in a namespace, and whether an unnamed one declares it here.

    This is a guess from the tokens. A wrong one costs only time: the batch fails, and its files are
    checked singly.
    """
    tokens = _TOKEN.findall(_NOT_CODE.sub("", source))
    scopes: list[str] = []
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token.startswith("namespace") and token.endswith("{"):
            scopes.append("unnamed" if token.split() == ["namespace", "{"] else "named")
        elif token in "{(":
            scopes.append("code")
        elif token in "})":
            scopes = scopes[:-1]
        elif token.isidentifier() and before not in (".", "->"):
            is_in_unnamed = "unnamed" in scopes and "code" not in scopes
            is_declared = before in ("struct", "class", "enum") and after not in (",", ">")
            is_declared |= (before.isidentifier() or before in ">*&") and after in "(=[{"
            is_type = token[0].isupper() or token[0] == "k"
            if (is_in_unnamed and is_declared) or is_type or after in "(<":
                yield token, is_in_unnamed and is_declared and token not in _NOT_NAMES


def _standalone(path: Path) -> str:
    def absolute(include: re.Match[str]) -> str:
        beside = path.parent / include[1]
        return f'#include "{beside.resolve()}"' if beside.is_file() else include[0]

    return _QUOTED_INCLUDE.sub(absolute, path.read_text())
