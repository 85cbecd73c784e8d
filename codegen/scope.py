"""What the names in an expression stand for."""

import ast
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from .diagnostics import MistakeError, quoted, suggest
from .entry import Entry
from .primitives import CONSTANTS
from .signature import (
    DTYPE,
    DTYPES,
    MEMORY_FORMAT,
    MEMORY_FORMATS,
    Expression,
    Parameter,
    Type,
    literal,
)
from .syntax import Code

GLOBALS = {
    **{name: literal(value) for name, value in CONSTANTS.items()},
    **{name: literal(name, DTYPE) for name in DTYPES},
    **{name: literal(name, MEMORY_FORMAT) for name in MEMORY_FORMATS},
}


@dataclass(frozen=True, eq=False)
class Scope:
    entry: Entry
    names: "Names"
    callers: tuple[Entry, ...] = ()  # the ops into which this one is being inlined

    @staticmethod
    @lru_cache(maxsize=1)  # an entry's names, body and gradient ask in turn
    def of_arguments(entry: Entry) -> "Scope":
        return Scope(entry, {a.name: variable(a) for a in entry.signature.arguments})

    def with_name(self, name: str, value: "Term | Expression") -> "Scope":
        return Scope(self.entry, {**self.names, name: value}, self.callers)

    def with_lets_inlined(self) -> "Scope":
        scope = self
        for name, code in self.entry.lets.items():
            scope = scope.with_name(name, scope.term(code))
        return scope

    def term(self, code: Code) -> "Term":
        return Term(code.tree, code, self)


class Term(NamedTuple):
    """A node of an expression, with all that is needed to compile it or to complain about it."""

    node: ast.expr
    code: Code
    scope: Scope

    @property
    def text(self) -> str:
        return self.code.excerpt(self.node)

    def at(self, node: ast.expr) -> "Term":
        return Term(node, self.code, self.scope)

    def mistake(self, message: str, hint: str = "") -> MistakeError:
        return MistakeError(self.code.locate(self.node), message, hint)

    def resolve(self) -> "Term | Expression":
        """What a name stands for in the end. Any other term stands for itself."""
        term: Term | Expression = self
        while isinstance(term, Term) and isinstance(term.node, ast.Name):
            name, names = term.node.id, term.scope.names
            value = names.get(name) or GLOBALS.get(name)
            if value is None:
                hint = suggest(name, [*names, *CONSTANTS])
                raise term.mistake(f"unknown name {quoted(name)}", hint)
            term = value
        return term

    def as_passed(self) -> "Term":
        """For an argument of an inlined op, what its callers gave, so that messages quote them."""
        term = self
        while term.scope.callers and isinstance(term.node, ast.Name):
            if not isinstance(given := term.scope.names.get(term.node.id), Term):
                break
            term = given
        return term

    def mentions(self) -> tuple[list["Term"], list[tuple["Term", str]]]:
        """The names of values in it, and its calls of functions, each with the function's name."""
        names, calls = [], []
        nodes: list[ast.AST] = [self.node]
        for node in nodes:
            if isinstance(node, ast.Name):
                names.append(self.at(node))
            elif isinstance(node, ast.BinOp):  # the usual node, for which the general way is slow
                nodes += (node.left, node.right)
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                calls.append((self.at(node), node.func.id))
                nodes += (*node.args, *(keyword.value for keyword in node.keywords))
            elif not isinstance(node, ast.Constant):
                nodes += ast.iter_child_nodes(node)
        return names, calls


# A Term is compiled wherever its name is used: a formula's `let`, or an inlined op's argument.
Names = dict[str, Term | Expression]


def variable(argument: Parameter) -> Expression:
    return _variable(argument.name, argument.type)


@lru_cache(maxsize=1024)  # lookups are quickest when equal values are one object
def _variable(name: str, kind: Type) -> Expression:
    return Expression("variable", kind, value=name)
