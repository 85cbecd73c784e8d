"""What to try for each argument of an op that has no samples, the likeliest first."""

import ast
from collections.abc import Iterator
from typing import Any

from .. import _codegen
from .._codegen.model import Choice, Formula
from .._codegen.signature import STRING, Base, Expression, Parameter
from .._native import DType, MemoryFormat

Sizes = tuple[int, ...]

# Unequal odd sizes tell the dimensions apart and leave a tail after any vector. The even and the
# square ones suit ops that need those.
SMALL_SIZES: tuple[Sizes, ...] = (
    (5, 7),
    (37,),
    (2, 3, 5),
    (2, 3, 7, 9),
    (4, 8),
    (6, 6),
    (1, 7),
    (),
)
# Enough elements for several threads.
LARGE_SIZES: tuple[Sizes, ...] = ((131, 521), (68_251,), (3, 67, 341), (2, 3, 101, 113))

# For floats and for integers. The later ones suit ops such as log, and indices.
RANGES = (((-2, 2), (-9, 10)), ((0.1, 0.9), (1, 5)), ((1.1, 3), (0, 2)))

# A tensor has the dtype under test, or else one of these.
FIXED_DTYPES = (DType.int64, DType.bool, DType.float32, DType.int32)
DIMENSION_NAMES = "ABCD"


def related_sizes(first: Sizes) -> list[Sizes]:
    """Sizes that a further tensor may have. A place in the list means the same for any `first`."""
    if not first:
        return [()]
    rows, last, channels = first[0], first[-1], first[min(1, len(first) - 1)]
    return [
        first,
        (last,),
        (last, last),
        (*first[:-2], last, rows),
        (rows,),
        (channels,),
        (),
        first[:-1],
        (4, channels, *[3] * (len(first) - 2)),
        (*first[:-1], 1),
        (*first[:-1], *first[-2:-1]),
    ]


def values_for(argument: Parameter, model: _codegen.Op) -> list[Any]:
    """For an argument that is not a tensor."""
    kind = argument.type
    is_dimension = "dim" in argument.name or "axis" in argument.name
    items: dict[Base, list[Any]] = {
        Base.INT: [-1, 0, 1] if is_dimension else [2, 1, 3, 0],
        Base.FLOAT: [0.5, 2.0],
        Base.SCALAR: [2, 0.5],
        Base.BOOL: [False, True],
        # A guess at other text could name a file.
        Base.STRING: list(dict.fromkeys(_words(model))),
        Base.DTYPE: [DType.float32, DType.float64, DType.int64],
        Base.DEVICE: ["cpu"],
        Base.DIMNAME: [*DIMENSION_NAMES[:2]],
        Base.MEMORY_FORMAT: [*MemoryFormat],
    }
    values = items[kind.base]
    if not kind.is_list:
        return values
    lists = [[value] * (kind.size or 1) for value in values]
    if kind.base is Base.INT and not kind.size:
        lists += [[1, 0]] if is_dimension else [[5, 7], [-1], [1, 1], [2, 2]]
    return lists


def _words(model: _codegen.Op) -> Iterator[str]:
    """The texts that the entry, or an op inlined in it, mentions."""
    entry = model.entry
    for code in (entry.code, *entry.lets.values(), *entry.requires):
        for node in ast.walk(code.tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
    pending: list[object] = [model.body.tree] if isinstance(model.body, Formula) else []
    while pending:
        match pending.pop():
            case Choice(test, if_true, if_false):
                pending += [test, if_true, if_false]
            case Expression(kind="literal", value=str(word)) as literal if literal.type == STRING:
                yield word
            case Expression(operands=operands):
                pending += operands
