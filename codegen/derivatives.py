"""The derivative of each operation of a formula, in an algebra that simplifies as it goes."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from .graph import Graph


# It never changes, but a frozen one would take three times as long to make.
@dataclass(slots=True, unsafe_hash=True)
class Symbol:
    """A node with operators. Signs move outwards, where they cancel or become subtractions."""

    graph: Graph
    node: int

    def apply(self, operation: str, *others: "Symbol | float") -> "Symbol":
        operands = [self._lift(other).node for other in others]
        return Symbol(self.graph, self.graph.add(operation, self.node, *operands))

    def choose(self, if_true: "Symbol | float", if_false: "Symbol | float") -> "Symbol":
        """`where`, on a mask."""
        return (
            self._lift(if_true) if if_true == if_false else self.apply("where", if_true, if_false)
        )

    def __neg__(self) -> "Symbol":
        if self._value is not None:
            return self._lift(-self._value)
        return self._negated or self.apply("negate")

    def __add__(self, given: "Symbol | float") -> "Symbol":
        other = self._lift(given)
        if self._value is not None and other._value is not None:
            return self._lift(self._value + other._value)
        if other._negated:
            return self.apply("subtract", other._negated)
        return other.apply("subtract", self._negated) if self._negated else self.apply("add", other)

    def __sub__(self, other: "Symbol | float") -> "Symbol":
        return self + -self._lift(other)

    def __mul__(self, given: "Symbol | float") -> "Symbol":
        other = self._lift(given)
        for one, rest in ((self, other), (other, self)):
            if one._value in (1, -1):
                return rest if one._value == 1 else -rest
            if one._negated:
                return -(one._negated * rest)
        return self.apply("multiply", other)

    def __truediv__(self, given: "Symbol | float") -> "Symbol":
        other = self._lift(given)
        if self._negated:
            return -(self._negated / other)
        return self if other._value == 1 else self.apply("divide", other)

    def __rsub__(self, other: float) -> "Symbol":
        return self._lift(other) - self

    @property
    def _value(self) -> float | None:
        return self.graph.value_of(self.node)

    @property
    def _negated(self) -> "Symbol | None":
        step = self.graph.steps[self.node]
        return Symbol(self.graph, step.operands[0]) if step.operation == "negate" else None

    def _lift(self, value: "Symbol | float") -> "Symbol":
        return (
            value if isinstance(value, Symbol) else Symbol(self.graph, self.graph.constant(value))
        )


def _of_base(g: Symbol, _r: Symbol, x: Symbol, y: Symbol) -> Symbol:
    slope = g * y * x.apply("pow", y - 1)
    return slope if g.graph.value_of(y.node) else y.apply("eq", 0).choose(0, slope)


def _of_exponent(g: Symbol, r: Symbol, x: Symbol, y: Symbol) -> Symbol:
    return x.apply("eq", 0).apply("and", y.apply("ge", 0)).choose(0, g * r * x.apply("log"))


def _of_divisor(g: Symbol, r: Symbol, x: Symbol, y: Symbol) -> Symbol:
    return -g * r * r if g.graph.value_of(x.node) == 1 else -(g / y) * r


def _of_angle(g: Symbol, other: Symbol, x: Symbol, y: Symbol) -> Symbol:
    square = x * x + y * y
    return square.apply("eq", 0).choose(0, g * other / square)


def _of_arcsine(g: Symbol, _r: Symbol, x: Symbol) -> Symbol:
    return g * ((1 - x) * (x + 1)).apply("rsqrt")


def _of_erf(g: Symbol, _r: Symbol, x: Symbol) -> Symbol:
    return g * (2 / math.sqrt(math.pi)) * (-x * x).apply("exp")


# For each operand: its gradient from `g`, that of the result `r`, and the operands. An operation or
# an operand that is not here has none. At kinks these are PyTorch's choices. differentiation.py has
# the operations that choose and those that reduce.
DERIVATIVES: dict[str, tuple[Callable[..., Symbol], ...]] = {
    "add": (lambda g, r, x, y: g, lambda g, r, x, y: g),
    "subtract": (lambda g, r, x, y: g, lambda g, r, x, y: -g),
    "multiply": (lambda g, r, x, y: g * y, lambda g, r, x, y: g * x),
    "divide": (lambda g, r, x, y: g / y, _of_divisor),
    "negate": (lambda g, r, x: -g,),
    "abs": (lambda g, r, x: g * x.apply("sign"),),
    "copysign": (lambda g, r, x, y: g * x.apply("sign") * r.apply("sign"),),
    "remainder": (lambda g, r, x, y: g, lambda g, r, x, y: -g * x.apply("floor_divide", y)),
    "fmod": (lambda g, r, x, y: g, lambda g, r, x, y: -g * x.apply("trunc_divide", y)),
    "pow": (_of_base, _of_exponent),
    "sqrt": (lambda g, r, x: g / (r * 2),),
    "rsqrt": (lambda g, r, x: g * -0.5 * (r * r * r),),
    "exp": (lambda g, r, x: g * r,),
    "exp2": (lambda g, r, x: g * math.log(2) * r,),
    "expm1": (lambda g, r, x: g * x.apply("exp"),),
    "sigmoid": (lambda g, r, x: g * (r * (1 - r)),),
    "log": (lambda g, r, x: g / x,),
    "log2": (lambda g, r, x: g / (x * math.log(2)),),
    "log10": (lambda g, r, x: g / (x * math.log(10)),),
    "log1p": (lambda g, r, x: g / (x + 1),),
    "log1pexp": (lambda g, r, x: g * x.apply("sigmoid"),),
    "sin": (lambda g, r, x: g * x.apply("cos"),),
    "cos": (lambda g, r, x: -g * x.apply("sin"),),
    "tan": (lambda g, r, x: g * (r * r + 1),),
    "asin": (_of_arcsine,),
    "acos": (lambda g, r, x: -_of_arcsine(g, r, x),),
    "atan": (lambda g, r, x: g / (x * x + 1),),
    "atan2": (
        lambda g, r, x, y: _of_angle(g, y, x, y),
        lambda g, r, x, y: _of_angle(g, -x, x, y),
    ),
    "sinh": (lambda g, r, x: g * x.apply("cosh"),),
    "cosh": (lambda g, r, x: g * x.apply("sinh"),),
    "tanh": (lambda g, r, x: g * (1 - r * r),),
    "erf": (_of_erf,),
    "erfc": (lambda g, r, x: -_of_erf(g, r, x),),
    "erfinv": (lambda g, r, x: g * (math.sqrt(math.pi) / 2) * (r * r).apply("exp"),),
}

# Where an op ends in one of these, its gradient can come from its result, even a rounded one.
DERIVED_FROM_RESULT = frozenset(
    ["exp", "exp2", "sigmoid", "tanh", "tan", "sqrt", "rsqrt", "divide"]
)
