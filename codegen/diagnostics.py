"""Places in a schema file, and the mistakes found there."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")  # all that YAML counts as one
_SHOWN_WIDTH = 160
_MOST_REPORTED = 200


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    lines: tuple[str, ...] = field(repr=False)

    @classmethod
    def of(cls, name: str, text: str) -> "Source":
        return cls(name, tuple(_LINE_BREAK.split(text)))


@dataclass(frozen=True)
class Location:
    """Lines and columns count from 0 here, and from 1 in reports."""

    source: Source
    line: int = 0
    column: int = 0

    def report(self, message: str, hint: str = "") -> str:
        lines = self.source.lines
        text = lines[self.line] if self.line < len(lines) else ""
        start = max(0, self.column - _SHOWN_WIDTH + 20)
        shown = "".join(c if c.isprintable() else " " for c in text[start : start + _SHOWN_WIDTH])
        report = [
            f"{self.source.name}:{self.line + 1}:{self.column + 1}: error: {message}",
            shown.rstrip(),
            " " * (self.column - start) + "^",
        ]
        if hint:
            report.append(f"  hint: {hint}")
        return "\n".join(report)


class MistakeError(Exception):
    """One mistake. It ends the check of the part that holds it, and no more."""

    def __init__(self, location: Location, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.location = location
        self.message = message
        self.hint = hint


class AlreadyReportedError(Exception):
    """Ends a check that would only repeat the effects of a mistake elsewhere."""


class SchemaError(Exception):
    """Everything that is wrong with a schema. Its text is the whole report."""


class Diagnostics:
    def __init__(self) -> None:
        # An alias can bring one mistake into many entries; it is reported once.
        self._mistakes: dict[tuple[Location, str], MistakeError] = {}
        self.failures = 0

    def add(self, location: Location, message: str, hint: str = "") -> None:
        self._mistakes.setdefault((location, message), MistakeError(location, message, hint))
        self.failures += 1
        if len(self._mistakes) >= _MOST_REPORTED:
            raise SchemaError(f"{self._report()}\nstopped after {_MOST_REPORTED} errors")

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Records a mistake raised in the block, and goes on after it."""
        try:
            yield
        except MistakeError as mistake:
            self.add(mistake.location, mistake.message, mistake.hint)
        except AlreadyReportedError:
            self.failures += 1

    def raise_if_any(self) -> None:
        if self._mistakes:
            raise SchemaError(self._report())

    def _report(self) -> str:
        ordered = sorted(
            self._mistakes.values(), key=lambda m: (m.location.line, m.location.column)
        )
        return "\n".join(m.location.report(m.message, m.hint) for m in ordered)


def quoted(text: str) -> str:
    """A user's word as a message shows it: short, and on one line."""
    shown = "".join(c if c.isprintable() else " " for c in text[:60])
    return f"'{shown}...'" if len(text) > len(shown) else f"'{shown}'"


def suggest(word: str, known: Iterable[str]) -> str:
    """The nearest known word, or else the choices."""
    by_lower = {name.lower(): name for name in known}
    plain = unicodedata.normalize("NFKC", word[:60]).lower()
    if close := difflib.get_close_matches(plain, by_lower, n=1):
        return f"did you mean '{by_lower[close[0]]}'?"
    choices = list(by_lower.values())
    return "use one of " + ", ".join(choices[:16]) + (", ..." if choices[16:] else "")
