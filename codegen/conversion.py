"""Which values may stand for which types."""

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
    if given == wanted or (given.is_list and without_size(given) == without_size(wanted)):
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
        return None if other == NONE else _as_optional(other)
    optional = left.optional or right.optional
    left, right = without_size(left.present), without_size(right.present)
    if left != right and (left, right) not in _IMPLICIT and (right, left) not in _IMPLICIT:
        return None
    wider = right if (left, right) in _IMPLICIT else left
    return _as_optional(wider) if optional else wider


def without_size(kind: Type) -> Type:
    """`T[]` for `T[N]`. Only a caller's spelling tells them apart."""
    return Type(kind.base, kind.is_list, 0, kind.optional, kind.items) if kind.size else kind


def _as_optional(kind: Type) -> Type:
    return Type(kind.base, kind.is_list, kind.size, True, kind.items)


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
