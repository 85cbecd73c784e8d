"""Python's operators on the values that a call computes once: numbers, lists and settings."""

import ast
import math
from collections.abc import Callable

from .conversion import cast, common_type
from .host import OPERATORS
from .scope import Term
from .signature import (
    BOOL,
    FLOAT,
    INT,
    INT64_RANGE,
    INT_LIST,
    SCALAR,
    Base,
    Expression,
    Type,
    literal,
)

SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.MatMult: "@",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.USub: "-",
    ast.Invert: "~",
}
MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

_NAN = literal(math.nan)


def symbol_of(term: Term, node: ast.AST) -> str:
    if type(node) not in SYMBOLS:
        known = " ".join(dict.fromkeys(SYMBOLS.values()))
        raise term.mistake("this operator cannot be used here", f"the operators are {known}")
    return SYMBOLS[type(node)]


def constant(term: Term, value: object) -> Expression:
    if isinstance(value, int) and value not in INT64_RANGE:
        raise term.mistake("the integer does not fit in 64 bits", "write a float, such as 1e30")
    if isinstance(value, str) and not value.replace("\n", "").replace("\t", "").isprintable():
        raise term.mistake("the text holds a control character", "remove it")
    if not isinstance(value, int | float | str | None):
        raise term.mistake(f"{term.text[:40]} is not a real number or text")
    # NaN differs from itself, so a test that holds one is found again only by its identity.
    return _NAN if isinstance(value, float) and math.isnan(value) else literal(value)


def fold(term: Term, function: Callable[..., object], *operands: object) -> Expression:
    try:
        return constant(term, function(*operands))
    except (ArithmeticError, ValueError) as error:
        hint = "write inf or nan if that is what you mean"
        raise term.mistake(f"cannot compute this constant: {error}", hint) from None


def math_call(
    term: Term, name: str, function: Callable[..., float], arguments: list[Expression]
) -> Expression:
    if all(argument.is_literal for argument in arguments):
        return fold(term, function, *(argument.value for argument in arguments))
    return Expression("math", FLOAT, tuple(cast(argument, FLOAT) for argument in arguments), name)


def arithmetic(term: Term, symbol: str, left: Expression, right: Expression) -> Expression:
    if symbol == "+" and all(_is_int_list(each.type) for each in (left, right)):
        return Expression("helper", INT_LIST, (left, right), "joined")
    if symbol == "*" and _is_int_list(left.type) and right.type == INT:
        return Expression("helper", INT_LIST, (left, right), "repeated")
    numbers = left.type.is_number and right.type.is_number
    if not numbers or symbol not in ("+", "-", "*", "/", "//", "%", "**"):
        raise _no_operator(term, symbol, left.type, right.type)
    if left.is_literal and right.is_literal:
        return fold(term, _power if symbol == "**" else OPERATORS[symbol], left.value, right.value)
    if symbol == "**":
        return Expression("math", FLOAT, (cast(left, FLOAT), cast(right, FLOAT)), "pow")
    types = (left.type, right.type)
    kind = FLOAT if symbol == "/" or FLOAT in types else SCALAR if SCALAR in types else INT
    if symbol in ("//", "%") and kind != INT:
        raise _no_operator(term, symbol, *types)
    operands = (cast(left, kind), cast(right, kind))
    return Expression("infix" if kind == FLOAT else "checked", kind, operands, symbol)


def comparison(term: Term, symbol: str, left: Expression, right: Expression) -> Expression:
    is_equality = symbol in ("==", "!=")
    numbers = left.type.is_number and right.type.is_number
    if left.is_literal and right.is_literal and (numbers or is_equality):
        return literal(OPERATORS[symbol](left.value, right.value))
    if is_equality and literal(None) in (left, right):
        test = is_none(right if left == literal(None) else left)
        return test if symbol == "==" else negation(test)
    if is_equality and left.type.optional and not right.type.optional:
        equal = comparison(term, "==", unwrap(left), right)
        equal = connective("and", negation(is_none(left)), equal)
        return equal if symbol == "==" else negation(equal)

    kind = common_type(left.type, right.type)
    if numbers:
        kind = FLOAT if {left.type, right.type} & {FLOAT, SCALAR} else kind or INT
    if not kind or kind.optional or kind.base in (Base.TENSOR, Base.TUPLE):
        raise _no_operator(term, symbol, left.type, right.type)
    if not (numbers or is_equality):
        raise _no_operator(term, symbol, left.type, right.type)
    return Expression("infix", BOOL, (cast(left, kind), cast(right, kind)), symbol)


def is_none(value: Expression) -> Expression:
    if value.is_literal:
        return literal(value.value is None)
    return Expression("is_none", BOOL, (value,)) if value.type.optional else literal(False)


def unwrap(value: Expression) -> Expression:
    return Expression("unwrap", value.type.present, (value,))


def negation(test: Expression) -> Expression:
    if test.is_literal:
        return literal(not test.value)
    return test.operands[0] if test.kind == "not" else Expression("not", BOOL, (test,))


def connective(kind: str, left: Expression, right: Expression) -> Expression:
    """`left and right`, or `left or right`."""
    neutral = kind == "and"
    if left.is_literal:
        return right if left.value == neutral else left
    return left if right == literal(neutral) else Expression(kind, BOOL, (left, right))


def known_present(test: Expression, *, outcome: bool) -> frozenset[Expression]:
    """The optional values that cannot be None if the test has this outcome."""
    if test.kind == "not":
        return known_present(test.operands[0], outcome=not outcome)
    if test.kind == ("and" if outcome else "or"):
        left, right = (known_present(each, outcome=outcome) for each in test.operands)
        return left | right
    return frozenset(test.operands if test.kind == "is_none" and not outcome else ())


def _power(base: float, exponent: float) -> float:
    power = math.pow(base, exponent)  # it refuses what would take for ever in integers
    is_integer = isinstance(base, int) and isinstance(exponent, int) and exponent >= 0
    return base**exponent if is_integer else power


def _is_int_list(kind: Type) -> bool:
    return kind.base is Base.INT and kind.is_list and not kind.optional


def _no_operator(term: Term, symbol: str, left: Type, right: Type) -> Exception:
    hint = "test 'is None' first" if left.optional or right.optional else ""
    return term.mistake(f"'{symbol}' does not work on {left} and {right}", hint)
