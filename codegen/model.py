"""A checked library, which is all that the templates see.

The values that are made and hashed most often are named tuples, which do both faster.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from .conversion import without_size
from .diagnostics import Location
from .entry import BUILTIN_NAMESPACE, Entry
from .primitives import PRIMITIVES
from .signature import MAX_ARGUMENTS, Expression, Signature, Type

Leaf = TypeVar("Leaf")

_COSTLY = frozenset(name for name, each in PRIMITIVES.items() if each.family != "basic")


class Check(NamedTuple):
    """A `require` that a call tests once."""

    text: str
    test: Expression
    shown: tuple[tuple[str, Expression], ...]  # the values to quote if it fails


class Callee(NamedTuple):
    """The op behind an expression of kind "call"."""

    entry: Entry
    in_place: bool = False


@dataclass(frozen=True)
class Composite:
    lets: tuple[tuple[str, Expression], ...]
    result: Expression
    callees: tuple[Callee, ...]


class Function(NamedTuple):
    """A hand-written function, and what the op passes to it."""

    group: str  # infer, cpu, cuda or any
    name: str
    arguments: tuple[Expression, ...]

    @property
    def types(self) -> tuple[Type, ...]:
        """As C++ tells them apart."""
        return tuple(without_size(argument.type) for argument in self.arguments)


@dataclass(frozen=True)
class Kernels:
    kernels: tuple[Function, ...]
    rule: Function | None = None
    shape: Expression | None = None

    @property
    def functions(self) -> tuple[Function, ...]:
        return (self.rule, *self.kernels) if self.rule else self.kernels


class Step(NamedTuple):
    """One operation on vectors. Its operands are the numbers of earlier steps."""

    operation: str
    operands: tuple[int, ...] = ()
    constant: str = ""  # an input's or scalar's position, or a number as Python writes it


class Fault(NamedTuple):
    bit: int
    step: int  # a mask of the elements that have the fault
    integers_only: bool = False


class Program(NamedTuple):
    """What a kernel computes for each element."""

    inputs: int
    scalars: int
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]
    faults: tuple[Fault, ...] = ()

    @property
    def is_short(self) -> bool:
        """Whether it costs so little beside its loads and stores that more loops for it pay."""
        return len(self.steps) <= 12 and _COSTLY.isdisjoint(step.operation for step in self.steps)


class Loops(NamedTuple):
    """The code of one variant of a formula. A plain `sum(self)` needs neither program."""

    elements: Program | None
    finish: Program | None  # turns a reduction's totals into its result
    types: tuple[str, ...]  # those of float32, float64, int32 and int64 in which it can compute
    is_gradient: bool = False


class Operand(NamedTuple):
    name: str
    role: str  # value, condition, tested or coefficient
    value: Expression


class Variant(NamedTuple):
    """What is left of a formula once every `a if test else b` is decided; see infer/formula.h."""

    loops: Loops
    tensors: tuple[Operand, ...]
    scalars: tuple[Operand, ...]
    reductions: tuple[str, ...]
    requirements: tuple[str, ...]
    checks: tuple[Check, ...]  # of the ops that were inlined
    result: str  # promoted, widened, bool or int64
    floats: bool
    tests_floats: bool
    divides: bool
    wide_integers: bool
    needs_integers: bool
    needs_elements: bool

    @property
    def flags(self) -> list[str]:
        """The names of those that are set."""
        return [name for name, value in zip(self._fields, self, strict=True) if value is True]


@dataclass(frozen=True)
class Choice(Generic[Leaf]):
    test: Expression
    if_true: "Choice[Leaf] | Leaf"
    if_false: "Choice[Leaf] | Leaf"


@dataclass(frozen=True)
class Formula:
    tree: Choice[Variant] | Variant
    variants: tuple[Variant, ...]
    loops: tuple[Loops, ...]

    def reductions_of(self, loops: Loops) -> list[tuple[str, ...]]:
        """Those of the variants that share these loops."""
        return [*dict.fromkeys(each.reductions for each in self.variants if each.loops == loops)]


Body = Formula | Composite | Kernels


class Launch(NamedTuple):
    """A run of one of a formula's backward kernels."""

    arguments: tuple[str, ...]  # whose gradients its outputs are
    loops: Loops
    tensors: tuple[Operand, ...]
    scalars: tuple[Expression, ...]


class Total(NamedTuple):
    """A reduction that a gradient needs again, or its derivative by its elements."""

    function: str  # total or partials
    reduction: str
    elements: Expression


class Share(NamedTuple):
    """What the elements get of the gradients of one of a window formula's totals."""

    reduction: str
    gradient: Expression
    elements: Expression | None  # which only a maximum needs


class Derivative(NamedTuple):
    """The backward pass of one variant of a formula; see autograd/formula_backward.h."""

    # Each argument with what its gradient reads.
    reads: frozenset[tuple[str, str | int]] = frozenset()
    elements: Launch | None = None
    totals: tuple[Total, ...] = ()
    windows: Launch | None = None  # gives the gradients of the totals
    shares: tuple[Share, ...] = ()
    multiples: tuple[tuple[str, Expression], ...] = ()
    products: tuple[tuple[str, Expression], ...] = ()
    launches: tuple[Launch, ...] = ()


@dataclass(frozen=True)
class Assignment:
    """An expression of other ops, which gives the gradients of these arguments."""

    arguments: tuple[str, ...]
    value: Expression


class GradientRule(NamedTuple):
    """See dispatch/op.h."""

    argument: str
    reads: frozenset[str | int] = frozenset()  # arguments by name, and results by number
    is_identity: bool = False
    is_constant: bool = False

    def mask(self, positions: dict[str, int]) -> int:
        bits = (positions[r] if isinstance(r, str) else MAX_ARGUMENTS + r for r in self.reads)
        return sum(1 << bit for bit in bits)


@dataclass(frozen=True)
class Gradient:
    kind: str  # Missing, Constant, ByParts or ByRules
    rules: tuple[GradientRule, ...] = ()
    assignments: tuple[Assignment, ...] = ()
    callees: tuple[Callee, ...] = ()
    tree: Choice[Derivative] | Derivative | None = None  # a formula has this for `assignments`
    derivatives: tuple[Derivative, ...] = ()
    parts: Expression | None = None

    @cached_property
    def has_work(self) -> bool:
        return bool(self.assignments) or any(map(any, self.derivatives))

    @cached_property
    def launches(self) -> tuple[Launch, ...]:
        listed = (each for d in self.derivatives for each in (d.elements, d.windows, *d.launches))
        return tuple(dict.fromkeys(filter(None, listed)))


@dataclass(frozen=True)
class SampleTensor:
    """It holds `values`, or else random ones: even between `bounds`, or else normal."""

    sizes: tuple[int, ...]
    is_floating: bool
    dtype: str | None = None
    bounds: tuple[float, float] | None = None
    values: tuple[float, ...] | None = None
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sample:
    """A call for `opsmith test` to make."""

    text: str
    arguments: dict[str, Expression | SampleTensor | tuple[SampleTensor, ...]]


@dataclass(frozen=True)
class Selection:
    """What a selective build offers."""

    name: str
    entries: frozenset[Entry]
    dtypes: tuple[str, ...]  # those that calls may pass
    computed_dtypes: tuple[str, ...]  # those of them that hand-written loops serve
    has_gradients: bool


@dataclass(frozen=True, eq=False)
class Op:
    entry: Entry
    checks: tuple[Check, ...]
    body: Body
    dtype_overload: Entry | None  # the one that append_dtype calls
    first_default: int  # arguments from here on have their defaults in C++ too
    contested_bool: int | None  # the first bool argument in whose place an overload has a Scalar
    gradient: Gradient
    is_differentiable: bool = False
    samples: tuple[Sample, ...] = ()
    reference: Expression | None = None
    selection: Selection | None = None
    omitted_types: tuple[str, ...] = ()  # those in which the selection cannot make it compute

    @property
    def is_left_out(self) -> bool:
        """If so, it is linked only if it is a part of a selected op."""
        return self.selection is not None and self.entry not in self.selection.entries

    @cached_property
    def loops(self) -> tuple[Loops, ...]:
        """What the kernel of a formula can run: its variants, and then their gradients."""
        forward = self.body.loops if isinstance(self.body, Formula) else ()
        return (*forward, *dict.fromkeys(launch.loops for launch in self.gradient.launches))

    @property
    def callees(self) -> tuple[Callee, ...]:
        forward = self.body.callees if isinstance(self.body, Composite) else ()
        return (*forward, *self.gradient.callees)

    @cached_property
    def positions(self) -> dict[str, int]:
        """Of the arguments, by name."""
        return {argument.name: place for place, argument in enumerate(self.signature.arguments)}

    @cached_property
    def signature(self) -> Signature:
        return self.entry.signature

    @cached_property
    def forms(self) -> tuple[str, ...]:
        derived = {"Out": self.entry.has_out, "InPlace": self.entry.has_in_place}
        return ("Plain", *(form for form, exists in derived.items() if exists))

    @property
    def location(self) -> Location:
        return self.entry.func.locate(0)


@dataclass(frozen=True)
class Library:
    namespace: str
    ops: tuple[Op, ...]
    selection: Selection | None = None

    @property
    def is_builtin(self) -> bool:
        return self.namespace == BUILTIN_NAMESPACE
