"""The ops that a schema's expressions can call, and how a call finds its overload."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from .diagnostics import AlreadyReportedError, quoted
from .entry import Entry, Schema
from .model import Callee
from .signature import Signature

Given = TypeVar("Given")


class MismatchError(Exception):
    """Why a call does not fit one overload."""


class Catalogue:
    def __init__(self, schema: Schema, builtins: Schema | None) -> None:
        self._broken = schema.broken_names
        self._by_name: defaultdict[str, list[Callee]] = defaultdict(list)
        self._by_operator: defaultdict[str, list[Callee]] = defaultdict(list)
        # A schema's own ops come first, so that a new built-in op never changes what a name means.
        for entry in schema.entries + (builtins.entries if builtins else ()):
            callee = Callee(entry)
            self._by_name[entry.signature.name].append(callee)
            self._by_operator[entry.operator].append(callee)
            if entry.has_in_place:
                self._by_name[f"{entry.signature.name}_"].append(Callee(entry, in_place=True))

    @property
    def names(self) -> Iterable[str]:
        return self._by_name

    @cached_property
    def pointwise_names(self) -> Iterable[str]:
        named = self._by_name.items()
        return [name for name, found in named if found[0].entry.body_kind == "pointwise"]

    def __contains__(self, name: str) -> bool:
        return name in self._by_name or name in self._broken

    def is_broken(self, name: str) -> bool:
        return name in self._broken

    def overloads(self, name: str, caller: Entry) -> list[Callee]:
        """In the order in which to try them. An op may wrap a built-in one of its own name."""
        found = self._by_name.get(name, [])
        if not found and name in self._broken:
            raise AlreadyReportedError
        return sorted(found, key=lambda callee: callee.entry is caller) if found[1:] else found

    def operators(self, symbol: str) -> list[Callee]:
        return self._by_operator.get(symbol, [])


def bind(
    signature: Signature, positional: Sequence[Given], named: Mapping[str, Given]
) -> dict[str, Given]:
    """The given values by argument name, as Python would match them. Defaults are left out."""
    names = [argument.name for argument in signature.arguments if not argument.keyword_only]
    if len(positional) > len(names):
        raise MismatchError(f"it takes {len(names)} by position, but got {len(positional)}")
    bound = dict(zip(names, positional, strict=False))
    for name, value in named.items():
        if name in bound or not signature.find(name):
            problem = "is given twice" if name in bound else "is not one of its arguments"
            raise MismatchError(f"{quoted(name)} {problem}")
        bound[name] = value
    for argument in signature.arguments:
        if argument.name not in bound and not argument.default:
            raise MismatchError(f"'{argument.name}' is missing")
    return bound


def keywords_of(call: ast.Call) -> dict[str, ast.expr]:
    return {keyword.arg or "**": keyword.value for keyword in call.keywords}
