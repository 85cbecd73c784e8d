"""NumPy in float64, with a bound on how far a right kernel may be from each value.

A random formula may cancel, or step on a rounded value, so no fixed tolerance would do. Where
nothing can be said the bound is infinite.
"""

import itertools
import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

# For one operation. The primitives may be 4 ULP off.
ROUNDING = {"float32": 2.0**-20, "float64": 2.0**-48}
_LARGEST_ERROR = 0.01  # beyond which a function may turn about between the ends of the bound
_SAFE_SIZE = 1e30  # for float32, and its inverse too


@dataclass(frozen=True)
class Origin:
    """What decides a formula's dtype."""

    values: frozenset = frozenset()  # the tensors whose values reach it
    tested: frozenset = frozenset()  # those that reach it through a comparison
    totals: frozenset = frozenset()  # its reductions, each with whether it is of a mask
    floats: bool = False

    def __or__(self, other):
        return Origin(
            self.values | other.values,
            self.tested | other.tested,
            self.totals | other.totals,
            self.floats or other.floats,
        )

    def as_test(self):
        return Origin(frozenset(), self.values | self.tested, self.totals)


@dataclass(frozen=True, eq=False)
class Estimate:
    value: np.ndarray
    error: np.ndarray
    rounding: float = 0
    origin: Origin = Origin()
    is_mask: bool = False
    is_floating: bool = True  # only a composite can ask it of what is not an argument

    @property
    def shape(self):
        return list(self.value.shape)

    @property
    def ndim(self):
        return self.value.ndim

    @property
    def numel(self):
        return self.value.size

    def size(self, dim):
        return (self.shape or [1])[dim]

    def abs(self):
        return FUNCTIONS["abs"](self)

    def broadcast(self, shape):
        value, error = (np.broadcast_to(each, shape) for each in (self.value, self.error))
        return replace(self, value=value, error=error)

    def __neg__(self):
        return apply(np.negative, self, is_exact=True)

    def __invert__(self):
        return _test(np.logical_not, self) if self.is_mask else -self - 1

    def __pow__(self, exponent):
        if exponent == 0.5:
            return FUNCTIONS["sqrt"](self)
        is_exact = exponent in range(5)
        return apply(np.power, self, exponent, floats=exponent < 0, is_exact=is_exact)


def lift(number):
    if isinstance(number, Estimate):
        return number
    value = np.asarray(number, np.float64)
    error = np.where(_is_float32(value), 0, np.abs(value) * ROUNDING["float32"])
    return Estimate(value, error, origin=Origin(floats=isinstance(number, float)))


def apply(function, *operands, floats=False, is_exact=False):
    """`is_exact` says that it rounds correctly, and so gives what float32 can hold."""
    operands = [lift(each) for each in operands]
    value = np.asarray(function(*(each.value for each in operands)), np.float64)
    error = np.zeros(value.shape)
    for corner in itertools.product(*map(_ends, operands)):
        error = np.maximum(error, _distance(function(*corner), value))
    origin = Origin(floats=floats)
    for each in operands:
        error = np.where(np.isfinite(each.error), error, np.inf)
        origin |= each.origin
    rounding = max(each.rounding for each in operands) or ROUNDING["float32"]
    is_rounded = np.isfinite(value) & ~(is_exact & (error == 0) & _is_float32(value))
    error = error + np.where(is_rounded, np.abs(value) * rounding, 0)
    return _bounded(Estimate(value, error, rounding, origin))


def where(condition, if_true, if_false):
    condition, if_true, if_false = map(lift, (condition, if_true, if_false))
    error = np.where(condition.value, if_true.error, if_false.error)
    return Estimate(
        np.where(condition.value, if_true.value, if_false.value),
        np.where(condition.error == 0, error, np.inf),
        max(condition.rounding, if_true.rounding, if_false.rounding),
        condition.origin.as_test() | if_true.origin | if_false.origin,
        if_true.is_mask and if_false.is_mask,
    )


def reduce(name, elements, axis, *, keepdims=False, inside=True):
    """`inside` leaves some elements out."""
    value, error = np.broadcast_arrays(elements.value, elements.error)
    inside = np.broadcast_to(inside, value.shape)
    over = {"axis": axis, "keepdims": keepdims, "where": inside}
    count, size = np.sum(np.ones(value.shape), **over), np.abs(value)
    if name in ("amax", "amin"):
        sign = 1 if name == "amax" else -1
        total = sign * np.max(sign * value, initial=-np.inf, **over)
        bound = np.max(error, initial=0, **over)
    elif name == "prod":
        total = np.prod(value, **over)
        bound = np.prod(size + error, **over) - np.abs(total)
        is_whole = np.all(value % 1 == 0, **over) & _is_float32(total)
        bound += np.where(is_whole, 0, count * elements.rounding * np.abs(total))
        reach = np.prod(np.maximum(size, 1 / np.where(size == 0, 1, size)), **over)
        bound = np.where(reach < _SAFE_SIZE, bound, np.inf)
    else:
        total, reach = np.sum(value, **over), np.sum(size, **over)
        is_exact = np.all(value * 256 % 1 == 0, **over) & (reach < 2**15)
        bound = np.sum(error, **over) + np.where(is_exact, 0, 4 * elements.rounding * reach)
    origin = elements.origin | Origin(totals=frozenset([(name, elements.is_mask)]))
    found = _bounded(Estimate(np.asarray(total), np.asarray(bound), elements.rounding, origin))
    if name != "mean":
        return found
    # A kernel may multiply by the count's inverse.
    return apply(lambda each: each / count, found, floats=True)


def _is_float32(value):
    return (value.astype(np.float32) == value) | np.isnan(value)


def _ends(estimate):
    """The sign of a NaN is left open, and that of a zero, which sums and extremes may lose."""
    value, error = estimate.value, np.where(np.isfinite(estimate.error), estimate.error, 0)
    is_open = np.isnan(value) | ((value == 0) & (error == 0))
    return [np.where(is_open, np.copysign(value, sign), value + sign * error) for sign in (-1, 1)]


def _distance(left, right):
    left = np.asarray(left, np.float64)
    is_same = (left == right) | (np.isnan(left) & np.isnan(right))
    return np.where(is_same, 0, np.nan_to_num(np.abs(left - right), nan=np.inf, posinf=np.inf))


def _bounded(estimate):
    size = np.abs(estimate.value)
    is_safe = ~np.isfinite(size) | (size == 0) | ((size < _SAFE_SIZE) & (size > 1 / _SAFE_SIZE))
    is_known = is_safe & (estimate.error <= _LARGEST_ERROR)
    return replace(estimate, error=np.where(is_known, estimate.error, np.inf))


def _test(function, *operands):
    found = apply(function, *operands, is_exact=True)
    return replace(found, origin=found.origin.as_test(), is_mask=True)


def _comparison(function):
    def compare(left, right):
        left, right = lift(left), lift(right)
        found, slack = _test(function, left, right), left.error + right.error
        is_close = (slack > 0) & (np.abs(left.value - right.value) <= slack)
        return replace(found, error=np.where(is_close, np.inf, found.error))

    return compare


def _logic(function):
    def on_bits(left, right):
        return function(*(np.nan_to_num(each).astype(np.int64) for each in (left, right)))

    def combine(left, right):
        return _test(on_bits, left, right) if left.is_mask else _exact(on_bits)(left, right)

    return combine


def _remainder(function, quotient):
    def find(left, right):
        found, steps = _exact(function)(left, right), _exact(quotient)(left, right)
        return replace(found, error=np.where(steps.error == 0, found.error, np.inf))

    return find


def _exact(function, *, floats=False):
    return lambda *operands: apply(function, *operands, floats=floats, is_exact=True)


def _rounded(function):
    return lambda *operands: apply(function, *operands, floats=True)


def _erfinv(x):
    if not abs(x) < 1:
        return math.copysign(math.inf, x) if abs(x) == 1 else math.nan
    if abs(x) < 1e-3:
        y = x * math.sqrt(math.pi) / 2
        return y + y**3 / 3 + 7 * y**5 / 30
    y = NormalDist().inv_cdf((1 + abs(x)) / 2) / math.sqrt(2) if abs(x) < 1 - 1e-15 else 6
    missed = math.erf(y) - abs(x) if abs(x) < 0.5 else 1 - abs(x) - math.erfc(y)
    return math.copysign(y - missed * math.sqrt(math.pi) / 2 * math.exp(y * y), x)


def _trunc_divide(left, right):
    return np.where(np.isinf(left), left / right, np.round((left - np.fmod(left, right)) / right))


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


_SMOOTH = "exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh pow"
_EXACT = "abs floor ceil trunc round minimum maximum floor_divide"
FUNCTIONS = {
    **{name: _rounded(getattr(np, name)) for name in _SMOOTH.split()},
    **{name: _exact(getattr(np, name)) for name in _EXACT.split()},
    **{name: _exact(getattr(np, name), floats=True) for name in ("sqrt", "copysign")},
    **{name: _rounded(np.vectorize(getattr(math, name), "d")) for name in ("erf", "erfc")},
    "isnan": lambda x: _test(np.isnan, x),
    "isinf": lambda x: _test(np.isinf, x),
    "isfinite": lambda x: _test(np.isfinite, x),
    "sign": _exact(lambda x: (x > 0) * 1.0 - (x < 0)),
    "relu": _exact(lambda x: np.maximum(x, 0)),
    "erfinv": _rounded(np.vectorize(_erfinv, "d")),
    "rsqrt": _rounded(lambda x: 1 / np.sqrt(x)),
    "sigmoid": _rounded(_sigmoid),
    "silu": lambda x: x * FUNCTIONS["sigmoid"](x),
    "log1pexp": _rounded(lambda x: np.logaddexp(0, x)),
    "trunc_divide": _exact(_trunc_divide),
    "remainder": _remainder(np.remainder, np.floor_divide),
    "fmod": _remainder(np.fmod, _trunc_divide),
    "where": where,
}

_ARITHMETIC = {
    "add": _exact(np.add),
    "sub": _exact(np.subtract),
    "mul": _exact(np.multiply),
    "truediv": _exact(np.divide, floats=True),
    "floordiv": FUNCTIONS["floor_divide"],
    "mod": FUNCTIONS["remainder"],
}
_ONE_SIDED = {
    "eq": _comparison(np.equal),
    "ne": _comparison(np.not_equal),
    "lt": _comparison(np.less),
    "le": _comparison(np.less_equal),
    "gt": _comparison(np.greater),
    "ge": _comparison(np.greater_equal),
    "and": _logic(np.bitwise_and),
    "or": _logic(np.bitwise_or),
    "xor": _logic(np.bitwise_xor),
}
for _name, _function in (_ARITHMETIC | _ONE_SIDED).items():
    setattr(Estimate, f"__{_name}__", _function)
for _name, _function in _ARITHMETIC.items():
    setattr(Estimate, f"__r{_name}__", lambda right, left, apply=_function: apply(left, right))
