"""Which values may stand for which types."""

from dataclasses import replace

from .signature import (
    BOOL,
    DEVICE,
    DIMNAME,
    FLOAT,
    INT,
    NONE,
    SCALAR,
    STRING,
    Base,
    Expression,
    Type,
    literal,
)

_IMPLICIT = {
    (INT, FLOAT),
    (INT, SCALAR),
    (FLOAT, SCALAR),
    (BOOL, SCALAR),
    (STRING, DEVICE),
    (STRING, DIMNAME),
}


def convert(value: Expression, wanted: Type) -> Expression | None:
    """`value` as an argument of type `wanted`, or None if it does not fit."""
    given = value.type
    if replace(given, size=0) == replace(wanted, size=0):
        return value
    if given == NONE:
        return literal(None, wanted) if wanted.optional else None
    if given.optional:
        return None
    if wanted.optional:
        present = convert(value, wanted.present)
        return present and cast(present, wanted)
    if wanted.is_list or wanted.base is Base.TUPLE:
        return _convert_items(value, wanted)
    return cast(value, wanted) if (given, wanted) in _IMPLICIT else None


def cast(value: Expression, wanted: Type) -> Expression:
    """`value` as `wanted`, for a caller who knows that it fits."""
    if value.type == wanted:
        return value
    if wanted == FLOAT and value.is_literal and isinstance(value.value, int):
        return literal(float(value.value))
    return Expression("cast", wanted, (value,))


def common_type(left: Type, right: Type) -> Type | None:
    """The type that can hold either, if there is one."""
    if NONE in (left, right):
        other = right if left == NONE else left
        return None if other == NONE else replace(other, optional=True)
    optional = left.optional or right.optional
    left, right = (replace(each, size=0, optional=False) for each in (left, right))
    if left == right or (right, left) in _IMPLICIT:
        return replace(left, optional=optional)
    return replace(right, optional=optional) if (left, right) in _IMPLICIT else None


def _convert_items(value: Expression, wanted: Type) -> Expression | None:
    if wanted.base is Base.TUPLE:
        if value.kind != "tuple" or len(value.operands) != len(wanted.items):
            return None
        items = list(map(convert, value.operands, wanted.items))
    else:
        is_written_out = value.kind in ("list", "tuple")
        given = value.operands if is_written_out else (value,) * wanted.size
        if not given and not is_written_out:
            return None
        items = [convert(item, Type(wanted.base)) for item in given]
    if not all(items):
        return None
    kind = "list" if wanted.is_list else "tuple"
    return Expression(kind, wanted, tuple(filter(None, items)))
