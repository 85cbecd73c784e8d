"""The ops of a loaded library, as codegen/description.py describes them."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, TypeAlias

from .. import _native

BUILTIN = "opsmith"
_RANDOM_FACTORIES = ("rand", "randn", "randint")

Expression: TypeAlias = list[Any]  # [kind, value, *operands]
Values: TypeAlias = Sequence[Any]  # one for each argument of an op, or for each result


@dataclass(frozen=True)
class Parameter:
    """An argument or a result."""

    base: str
    name: str = ""
    is_list: bool = False
    repeat: int = 0  # the N of `T[N]`
    optional: bool = False
    keyword_only: bool = False
    alias: str = ""
    mutated: bool = False
    default: Expression | None = None

    @property
    def is_tensor(self) -> bool:
        return self.base == "Tensor"


@dataclass(frozen=True, eq=False)
class Op:
    """One overload."""

    schema: _native.Schema
    arguments: Sequence[Parameter]
    results: Sequence[Parameter]
    body: str
    gradient: str  # Missing, Constant, ByParts or ByRules
    has_in_place: bool = False
    instead: str = ""
    dtype_overload: str = ""
    # For each argument that has a gradient, the arguments and the numbered results that it reads.
    reads: dict[str, list[str | int]] = field(default_factory=dict)
    constants: Sequence[str] = ()
    operands: Expression | None = None  # the tensors that a formula broadcasts
    shape: Expression | None = None
    parts: Expression | None = None  # a composite's body, or the one in a kernel's `grad`
    lets: Sequence[tuple[str, Expression]] = ()
    checks: Sequence[tuple[str, Expression, list[tuple[str, Expression]]]] = ()

    @property
    def full_name(self) -> str:
        return ".".join(filter(None, (self.schema.name, self.schema.overload)))

    @cached_property
    def new_results(self) -> list[Parameter]:
        """All but the arguments that the op changes and returns."""
        return [result for result in self.results if not result.mutated]

    @cached_property
    def mutates(self) -> bool:
        return any(argument.mutated for argument in self.arguments)

    @cached_property
    def gives_views(self) -> bool:
        return any(result.alias for result in self.new_results)

    @cached_property
    def is_factory(self) -> bool:
        return not any(argument.is_tensor for argument in self.arguments)

    @cached_property
    def dropout_place(self) -> int | None:
        """For a built-in kernel that draws its own mask, the argument that turns that on."""
        if self.schema.library != BUILTIN or self.body == "composite":
            return None
        names = [argument.name for argument in self.arguments]
        return next((names.index(each) for each in ("dropout_p", "dropout") if each in names), None)

    @cached_property
    def may_draw(self) -> bool:
        """Whether the schema shows a way to random numbers."""
        return any(
            op.dropout_place is not None
            or (op.schema.library == BUILTIN and op.schema.name in _RANDOM_FACTORIES)
            for op in self._reached(lambda _: True)
        )

    @cached_property
    def may_leave_meta(self) -> bool:
        """Whether it calls a factory, which gives a CPU tensor if a user names no device."""
        reached = self._reached(lambda op: op.schema.library != BUILTIN)
        return any(op.is_factory for op in reached - {self})

    @cached_property
    def needs_parts(self) -> bool:
        """Whether PyTorch must see a composite's parts, even if the op states its gradient."""
        return self.body == "composite" and (self.may_draw or self.may_leave_meta)

    def _reached(self, is_opened: Callable[["Op"], bool]) -> set["Op"]:
        pending, seen = [self], set()
        while pending:
            if (op := pending.pop()) not in seen:
                seen.add(op)
                pending += op.callees() if op.body == "composite" and is_opened(op) else ()
        return seen

    @property
    def has_free_parts(self) -> bool:
        """Whether the ops that it calls follow their own autocast policies."""
        return self.schema.autocast == "none" and self.body in ("composite", "any")

    @property
    def takes_names(self) -> bool:
        return any(argument.base == "Dimname" for argument in self.arguments)

    def named(self, values: Values) -> dict[str, Any]:
        """A `float` is declared as a `Scalar`, so it may have come as an int."""
        return {
            each.name: value * 1.0 if each.base == "float" and _is_number(value) else value
            for each, value in zip(self.arguments, values, strict=True)
        }

    def callees(self) -> Iterator["Op"]:
        pending = [value for _, value in self.lets] + ([self.parts] if self.parts else [])
        while pending:
            kind, value, *operands = pending.pop()
            pending += operands
            if kind == "call":
                yield ops_of(value[0])[value[1]]


@cache
def ops_of(namespace: str) -> dict[str, Op]:
    """By `name.overload`, in schema order."""
    described = zip(_native.schemas(namespace), _native.descriptions(namespace), strict=True)
    ops = (_parse(schema, json.loads(text)) for schema, text in described)
    return {op.full_name: op for op in ops}


def _is_number(value: Any) -> bool:
    return value is not None and not isinstance(value, list)


def _parse(schema: _native.Schema, fields: dict[str, Any]) -> Op:
    for key in ("arguments", "results"):
        fields[key] = [Parameter(**each) for each in fields.get(key, ())]
    return Op(schema, **fields)
