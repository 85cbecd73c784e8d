"""A schema's entries as written: each valid on its own, with its body not yet compiled."""

from dataclasses import dataclass, field
from functools import cached_property

from .diagnostics import Location
from .document import Text
from .signature import FLOATING_DTYPES, TENSOR, Base, Parameter, Signature
from .syntax import Code

BUILTIN_NAMESPACE = "opsmith"

# The words of the `grad` key.
NO_GRADIENT = "none"
DERIVED = "derived"

# The arguments that place the windows of a `window` op, in the order of WindowArguments.
WINDOW_LISTS = ("kernel_size", "stride", "padding", "dilation")
WINDOW_FLAGS = ("ceil_mode", "count_include_pad")

# What `opsmith test` checks, in order.
CHECKS = (
    *("memory", "shape", "reference", "layouts", "dtypes", "empty", "out", "in_place"),
    *("autocast", "gradient", "devices"),
)


@dataclass(frozen=True)
class Testing:
    """The `test` key."""

    samples: tuple[Code, ...] = ()
    reference: Code | None = None
    tolerance: float = 0
    skip: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Entry:
    namespace: str
    func: Text
    signature: Signature
    body_kind: str  # pointwise, reduce, window, composite, kernels or any
    code: Code  # the body; for `kernels`, the first of them
    kernels: dict[str, Code] = field(default_factory=dict)
    infer: Code | None = None
    shape: Code | None = None
    lets: dict[str, Code] = field(default_factory=dict)
    requires: tuple[Code, ...] = ()
    grads: dict[tuple[str, ...], Code] = field(default_factory=dict)
    is_constant: bool = False  # `grad: none`
    parts: Code | None = None  # `grad: <expression>`, which stands in for the body while recording
    doc: str = ""
    dtypes: tuple[str, ...] = FLOATING_DTYPES
    autocast: str = "none"
    instead: str = ""
    operator: str = ""
    in_place: bool | None = None
    folds_casts: bool = False
    crosses_devices: bool = False
    runs_when_empty: bool = False
    runs_in_place: bool = False
    test: Testing = field(default_factory=Testing)
    locations: dict[str, Location] = field(default_factory=dict)  # of each key's value

    @cached_property
    def identifier(self) -> str:
        """The C++ namespace of the op's generated parts."""
        return "_".join(filter(None, (self.signature.name, "op", self.signature.overload)))

    @cached_property
    def is_builtin(self) -> bool:
        return self.namespace == BUILTIN_NAMESPACE

    @cached_property
    def is_formula(self) -> bool:
        return self.body_kind in ("pointwise", "reduce", "window")

    @cached_property
    def has_kernels(self) -> bool:
        """Whether it has a row in the dispatch table, and is not made of other ops."""
        return self.is_formula or self.body_kind == "kernels"

    @cached_property
    def runs_on_cuda(self) -> bool:
        return self.is_formula or "cuda" in self.kernels

    @cached_property
    def has_out(self) -> bool:
        results = self.signature.results
        # Without a shape rule, a wrong `out` would show only after the argument had been changed.
        changes_first = self.body_kind != "kernels" and any(
            a.mutated for a in self.signature.tensors
        )
        return bool(results) and results == self.signature.new_results and not changes_first

    @cached_property
    def can_be_in_place(self) -> bool:
        arguments = self.signature.arguments
        takes_tensor = bool(arguments) and arguments[0].type == TENSOR and not arguments[0].alias
        return takes_tensor and self.has_out and len(self.signature.results) == 1

    @cached_property
    def has_in_place(self) -> bool:
        if self.in_place is not None:
            return self.in_place
        keeps_sizes = self.body_kind == "pointwise" and not self.reduction_argument
        return keeps_sizes and self.can_be_in_place

    @cached_property
    def dtype_argument(self) -> Parameter | None:
        return self.signature.find("dtype", Base.DTYPE)

    @cached_property
    def reduction_argument(self) -> Parameter | None:
        return self.signature.find("reduction", Base.INT) if self.body_kind == "pointwise" else None

    @cached_property
    def window_arguments(self) -> tuple[Parameter, ...]:
        found = map(self.signature.find, WINDOW_LISTS + WINDOW_FLAGS)
        return tuple(filter(None, found)) if self.body_kind == "window" else ()

    @cached_property
    def grads_by_name(self) -> dict[str, Code]:
        return {name: code for names, code in self.grads.items() for name in names}

    def is_constant_in(self, name: str) -> bool:
        return name in self.grads_by_name and self.grads_by_name[name].line == NO_GRADIENT

    def locate(self, parameter: Parameter) -> Location:
        return self.func.locate(parameter.offset)


@dataclass(frozen=True)
class Schema:
    namespace: str
    entries: tuple[Entry, ...]
    broken_names: frozenset[str] = frozenset()  # of entries whose mistakes were reported
