"""Places in a schema file, and the mistakes found there."""

import difflib
import heapq
import itertools
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import TracebackType
from typing import NamedTuple

_SHOWN_WIDTH = 160
_MOST_REPORTED = 200
_MOST_LIMITS_PASSED = 5

# A suggestion is sought for each mistake, so its cost must not grow with the schema.
_MOST_CANDIDATES = 1500
_MOST_COMPARED = 12
_COMPARED_LENGTH = 32

# What word processors and web pages put in the place of spaces, quotes, dashes and operators.
_LOOK_ALIKE = re.compile(
    r"[^\S \t]|[\xad\xb4\xd7\u200b-\u201f\u2060\u2192\u2212\u2264\u2265\ufeff\uff01-\uff5e]"
)


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    lines: tuple[str, ...] = field(repr=False)


class Location(NamedTuple):
    """Lines and columns count from 0 here, and from 1 in reports."""

    source: Source
    line: int = 0
    column: int = 0

    def report(self, message: str, hint: str = "") -> str:
        lines = self.source.lines
        start = max(0, self.column - _SHOWN_WIDTH + 20)
        text = lines[self.line][start : start + _SHOWN_WIDTH] if self.line < len(lines) else ""
        report = [
            f"{self.source.name}:{self.line + 1}:{self.column + 1}: error: {message}",
            "".join(c if c.isprintable() else " " for c in text).rstrip(),
            " " * (self.column - start) + "^",
        ]
        if hint:
            report.append(f"  hint: {hint}")
        if odd := _LOOK_ALIKE.search(text):
            character = f"U+{ord(odd[0]):04X} {unicodedata.name(odd[0], '')}".rstrip()
            column = start + odd.start() + 1
            report.append(f"  note: column {column} holds {character}; retype it in ASCII")
        return "\n".join(report)


class MistakeError(Exception):
    """One mistake. It ends the check of the part that holds it, and no more."""

    def __init__(self, location: Location, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.location = location
        self.message = message
        self.hint = hint


class LimitError(MistakeError):
    """A mistake that took long to find, so that a few of them end the whole check."""


class AlreadyReportedError(Exception):
    """Ends a check that would only repeat the effects of a mistake elsewhere."""


class SchemaError(Exception):
    """Everything that is wrong with a schema. Its text is the whole report."""


class Diagnostics:
    def __init__(self) -> None:
        # An alias can bring one mistake into many entries; it is reported once.
        self._mistakes: dict[tuple[Location, str], str] = {}
        self._found = 0
        self._limits_passed = 0
        self.failures = 0

    def add(self, location: Location, message: str, hint: str = "") -> None:
        self._mistakes.setdefault((location, message), hint)
        self._found += 1
        self.failures += 1
        if self._found >= _MOST_REPORTED or self._limits_passed >= _MOST_LIMITS_PASSED:
            raise SchemaError(f"{self._report()}\nstopped after {self._found} errors")

    def attempt(self) -> "Diagnostics":
        """Records a mistake raised in the `with` block, and goes on after it."""
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> bool:
        if error is None:
            return False
        if isinstance(error, MistakeError):
            self._limits_passed += isinstance(error, LimitError)
            self.add(error.location, error.message, error.hint)
        elif isinstance(error, AlreadyReportedError):
            self.failures += 1
        else:
            return False
        return True

    def raise_if_any(self) -> None:
        if self._mistakes:
            raise SchemaError(self._report())

    def _report(self) -> str:
        ordered = sorted(self._mistakes, key=lambda key: (key[0].line, key[0].column))
        return "\n".join(at.report(message, self._mistakes[at, message]) for at, message in ordered)


def quoted(text: str) -> str:
    """A user's word as a message shows it: short, and on one line."""
    shown = "".join(c if c.isprintable() else " " for c in text[:60])
    return f"'{shown}...'" if len(text) > len(shown) else f"'{shown}'"


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that this one seems to be a typo of."""
    candidates = itertools.islice(known, _MOST_CANDIDATES)
    by_lower = {name[:_COMPARED_LENGTH].lower(): name for name in candidates}
    plain = unicodedata.normalize("NFKC", word[:_COMPARED_LENGTH]).lower()
    letters = set(plain)

    def unlikeness(name: str) -> int:
        return len(letters.symmetric_difference(name)) + abs(len(name) - len(plain)) // 2

    likely = heapq.nsmallest(_MOST_COMPARED, by_lower, key=unlikeness)
    close = difflib.get_close_matches(plain, likely, n=1)
    return by_lower[close[0]] if close else None


def suggest(word: str, known: Iterable[str]) -> str:
    """The nearest known word, or else the choices."""
    names = list(itertools.islice(known, _MOST_CANDIDATES))
    if close := nearest(word, names):
        return f"did you mean '{close}'?"
    choices = list(dict.fromkeys(names))
    return "use one of " + ", ".join(choices[:16]) + (", ..." if choices[16:] else "")
