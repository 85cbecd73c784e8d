"""An op's types and signature."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, cached_property
from typing import Any


class Base(StrEnum):
    TENSOR = "Tensor"
    SCALAR = "Scalar"
    INT = "int"
    FLOAT = "float"
    BOOL = "bool"
    STRING = "str"
    DTYPE = "ScalarType"
    DEVICE = "Device"
    DIMNAME = "Dimname"
    MEMORY_FORMAT = "MemoryFormat"
    # Only expressions and results have these two.
    NONE = "None"
    TUPLE = "tuple"


_TYPES: dict[tuple[object, ...], "Type"] = {}


class _Interned(type):
    @cache  # noqa: B019, since the types are meant to last
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        made = super().__call__(*args, **kwargs)
        return _TYPES.setdefault(tuple(vars(made).values()), made)


@dataclass(frozen=True, eq=False)
class Type(metaclass=_Interned):
    """Equal types are one object, since every stage compares and hashes them all the time."""

    base: Base
    is_list: bool = False
    size: int = 0  # the N of `T[N]`
    optional: bool = False
    items: tuple["Type", ...] = ()  # of a tuple

    def __str__(self) -> str:
        if self.base is Base.TUPLE:
            return f"({', '.join(map(str, self.items))})"
        brackets = f"[{self.size or ''}]" if self.is_list else ""
        return f"{self.base}{brackets}{'?' if self.optional else ''}"

    @cached_property
    def present(self) -> "Type":
        return Type(self.base, self.is_list, self.size, items=self.items)

    @property
    def is_number(self) -> bool:
        return self in (SCALAR, INT, FLOAT, BOOL)


TENSOR = Type(Base.TENSOR)
SCALAR = Type(Base.SCALAR)
INT = Type(Base.INT)
FLOAT = Type(Base.FLOAT)
BOOL = Type(Base.BOOL)
STRING = Type(Base.STRING)
DTYPE = Type(Base.DTYPE)
DEVICE = Type(Base.DEVICE)
DIMNAME = Type(Base.DIMNAME)
MEMORY_FORMAT = Type(Base.MEMORY_FORMAT)
NONE = Type(Base.NONE)
INT_LIST = Type(Base.INT, is_list=True)
TENSOR_LIST = Type(Base.TENSOR, is_list=True)

MAX_ARGUMENTS = 32  # as in dispatch/op.h

INTEGER_DTYPES = ("uint8", "int8", "int16", "int32", "int64")
FLOATING_DTYPES = ("float16", "bfloat16", "float32", "float64")
DTYPES = ("bool", *INTEGER_DTYPES, *FLOATING_DTYPES)
MEMORY_FORMATS = ("contiguous_format", "channels_last")
INT64_RANGE = range(-(2**63), 2**63)


@dataclass(frozen=True)
class Expression:
    """A typed value that a call computes once, as opposed to once for each element.

    templates/expression.j2 lists the kinds.
    """

    kind: str
    type: Type
    operands: tuple["Expression", ...] = ()
    value: object = None

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Lets share operands, so hashing each use anew would take exponential time."""
        return hash((self.kind, self.type, self.operands, self.value))

    @property
    def is_literal(self) -> bool:
        return self.kind == "literal"


_TYPE_OF_LITERAL = {bool: BOOL, int: INT, float: FLOAT, str: STRING, type(None): NONE}


def literal(value: bool | float | str | None, of: Type | None = None) -> Expression:
    return Expression("literal", of or _TYPE_OF_LITERAL[type(value)], (), value)


@dataclass(frozen=True)
class Parameter:
    """An argument or a result."""

    name: str
    type: Type
    default: Expression | None = None
    keyword_only: bool = False
    alias: str = ""  # the `a` of `Tensor(a)`
    mutated: bool = False
    offset: int = field(default=0, compare=False)  # in the signature's text

    @property
    def is_tensor(self) -> bool:
        return self.type.base is Base.TENSOR


@dataclass(frozen=True)
class Signature:
    text: str
    name: str
    overload: str
    arguments: tuple[Parameter, ...]
    results: tuple[Parameter, ...]

    @cached_property
    def full_name(self) -> str:
        return f"{self.name}.{self.overload}" if self.overload else self.name

    @cached_property
    def result_type(self) -> Type:
        if len(self.results) == 1:
            return self.results[0].type
        items = tuple(result.type for result in self.results)
        return Type(Base.TUPLE, items=items) if items else NONE

    @cached_property
    def tensors(self) -> tuple[Parameter, ...]:
        return tuple(argument for argument in self.arguments if argument.is_tensor)

    @cached_property
    def new_results(self) -> tuple[Parameter, ...]:
        """The results that are tensors of their own."""
        return tuple(r for r in self.results if r.type == TENSOR and not r.alias)

    def find(self, name: str, base: Base | None = None) -> Parameter | None:
        found = self._by_name.get(name)
        return found if found and base in (None, found.type.base) else None

    @cached_property
    def _by_name(self) -> dict[str, Parameter]:
        return {argument.name: argument for argument in self.arguments}
