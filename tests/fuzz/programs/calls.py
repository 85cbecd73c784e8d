"""Calls a built op with random dtypes, sizes and strides, and compares with the oracle."""

from collections import Counter
from contextlib import suppress

import numpy as np

import opsmith

from .estimates import ROUNDING, Estimate, Origin
from .oracle import RefusedError, default_of, formula_dtype
from .signatures import FLOATS, random_value

_OP_ERRORS = (ValueError, TypeError, IndexError, MemoryError, RuntimeError)
_SHAPES = ((37,), (3, 70), (2, 3, 5), (2, 3, 4, 9), (1, 1), (150, 2))
# A result's own rounding, and the sizes between which it holds.
_PRECISIONS = {
    "float16": (2.0**-10, 2.0**-14, 6e4),
    "bfloat16": (2.0**-7, 0, np.inf),
    "float32": (2.0**-23, 0, np.inf),
    "float64": (2.0**-52, 0, np.inf),
}


class WrongResultError(AssertionError):
    pass


class Call:
    """`given` is what the op gets, and `arguments` the same with its defaults, for the oracle."""

    def __init__(self, random, entry):
        self._random, self._entry = random, entry
        self._numbers = np.random.default_rng(random.getrandbits(32))
        self._shape = random.choice(_SHAPES)
        if entry.body == "window":
            rank = next(each.size for each in entry.arguments if each.name == "kernel_size")
            self._shape = random.choice([(2, 3, 4, 9), (2, 18, 5, 3)])[
                -rank - random.randint(1, 2) :
            ]
        self.given, self.arguments, self.dtypes = {}, {}, {}

        allowed = [each for each in entry.dtypes if each != "bool"]
        if entry.body == "composite":
            allowed = ["float32", "float64"]  # each part rounds, so 16 bits would say little
        # Whether an optional tensor promotes and broadcasts depends on the tests that it meets.
        self._is_uniform = any(each.type == "Tensor?" for each in entry.arguments)
        is_mixed = entry.body != "composite" and not self._is_uniform and random.random() < 0.4
        self._choices = allowed if is_mixed else [random.choice(allowed)]
        for argument in entry.arguments:
            if argument.base == "Tensor":
                self._add_tensors(argument)
        for argument in entry.arguments:
            if argument.base != "Tensor":
                self._add_setting(argument)

    def __str__(self):
        def shown(value):
            if isinstance(value, opsmith.Tensor):
                return f"{value.dtype.name}{list(value.shape)} with strides {value.strides}"
            return f"[{', '.join(map(shown, value))}]" if isinstance(value, list) else repr(value)

        return ", ".join(f"{name}={shown(value)}" for name, value in self.given.items())

    def _add_tensors(self, argument):
        name = argument.name
        if argument.is_optional and self._random.random() < 0.4:
            self.given[name] = self.arguments[name] = None
        elif argument.kind == "Tensor[]":
            pairs = [self._tensor(argument) for _ in range(2)]
            self.given[name], self.arguments[name] = map(list, zip(*pairs, strict=True))
        else:
            self.given[name], self.arguments[name] = self._tensor(argument)

    def _tensor(self, argument):
        random = self._random
        dtype = "bool" if argument.is_mask else random.choice(self._choices)
        shape = self._shape
        is_first = not self.arguments
        if not (is_first and (self._is_uniform or self._entry.body != "pointwise")):
            kept = shape[random.choice([0, 0, 0, 1, len(shape)]) :]
            shape = tuple(1 if random.random() < 0.2 else size for size in kept)
        low, high = {"bool": (0, 2), "uint8": (0, 10)}.get(dtype, (-9, 10))
        values = np.asarray(
            self._numbers.integers(low, high, shape) / (4 if dtype in FLOATS else 1)
        )
        if dtype in FLOATS and values.size > 9 and random.random() < 0.2:
            values.flat[:3] = np.inf, -np.inf, np.nan
        if not argument.is_mask:
            self.dtypes[argument.name] = dtype
        is_double = self._choices == ["float64"] and not self._has("dtype")
        estimate = Estimate(
            values,
            np.zeros(shape),
            ROUNDING["float64" if is_double else "float32"],
            Origin() if argument.is_mask else Origin(frozenset([argument.name])),
            argument.is_mask,
            dtype in FLOATS,
        )
        return self._laid_out(values, getattr(opsmith, dtype)), estimate

    def _has(self, name):
        return any(each.name == name for each in self._entry.arguments)

    def _laid_out(self, values, dtype):
        """With its dimensions in any order, and each perhaps stepped or reversed."""
        if not values.ndim:
            return opsmith.tensor(values, dtype)
        order = self._random.sample(range(values.ndim), values.ndim)
        if self._random.random() < 0.5:
            order.sort()
        steps = self._random.choices([1, 1, 1, 2, -1], k=values.ndim)
        sizes = [values.shape[dim] * abs(step) for dim, step in zip(order, steps, strict=True)]
        stepped = opsmith.zeros(sizes, dtype=dtype)[tuple(slice(None, None, s) for s in steps)]
        tensor = stepped.permute([order.index(dim) for dim in range(values.ndim)])
        return tensor.copy_(opsmith.tensor(values, dtype))

    def _add_setting(self, argument):
        if argument.default and not self._entry.is_wild and self._random.random() < 0.4:
            self.arguments[argument.name] = default_of(argument)
            return
        value = self._option(argument) if not self._entry.is_wild else NotImplemented
        if value is NotImplemented:
            value = random_value(self._random, argument)
        if argument.base == "Scalar" and value and {*self.dtypes.values()} <= {*FLOATS}:
            value *= self._random.choice([1, 0.25])
        self.arguments[argument.name] = self.given[argument.name] = value
        if value is not None and argument.base in ("ScalarType", "MemoryFormat"):
            self.given[argument.name] = getattr(opsmith, value)

    def _option(self, argument):
        random, rank = self._random, len(self._shape)
        if argument.is_optional and random.random() < 0.3:
            return None
        match argument.name:
            case "reduction":
                return random.randrange(3)
            case "dim" if argument.kind == "int":
                return random.randrange(-rank, rank)
            case "dim":
                return random.sample(range(-rank, 0), random.randint(0, rank))
            case "kernel_size":
                return random.choices([2, 3], k=argument.size)
            case "stride":
                return random.choices([1, 2, 3], k=argument.size)
            case "padding":
                return random.choices([0, 1], k=argument.size)
        return NotImplemented


def try_calls(random, library, oracle, entry, count):
    """Gives a tally. Raises WrongResultError."""
    tally = Counter()
    function = getattr(library, entry.name)
    for _ in range(count):
        call = Call(random, entry)
        if entry.is_wild:
            with suppress(*_OP_ERRORS):  # anything but a crash will do
                function(**call.given)
            tally["wild calls"] += 1
            continue
        try:
            with np.errstate(all="ignore"):
                tally += _compare(function, oracle, entry, call)
        except (WrongResultError, *_OP_ERRORS) as error:
            raise WrongResultError(f"{entry.keys}\n{call}\n{error!r}") from error
    return tally


def _compare(function, oracle, entry, call):
    try:
        if entry.body == "composite":
            expected = oracle.composite(entry, call.arguments)
            dtype = next(iter(call.dtypes.values()))
        else:
            expected = [oracle.formula(entry, call.arguments)]
            dtype = formula_dtype(entry, call.arguments, call.dtypes, expected[0])
    except RefusedError:
        with suppress(*_OP_ERRORS):
            function(**call.given)
            raise WrongResultError("the call should have been refused") from None
        return Counter(["refusals"])
    except (ZeroDivisionError, IndexError):  # perhaps in a let that the op has no use for
        return Counter(["calls that Python cannot make"])
    returned = function(**call.given)
    results = returned if entry.results[1:] else [returned]
    pairs = zip(results, expected, strict=True)
    return sum((_verify(*pair, dtype) for pair in pairs), Counter(["calls compared"]))


def _verify(actual, expected, dtype):
    if isinstance(expected, list) and len(actual) == len(expected):
        pairs = zip(actual, expected, strict=True)
        return sum((_verify(*pair, dtype) for pair in pairs), Counter())
    if not isinstance(expected, Estimate):
        if actual != expected:
            raise WrongResultError(f"expected {expected}, but got {actual}")
        return Counter(["numbers compared"])
    if (actual.dtype.name, list(actual.shape)) != (dtype, expected.shape):
        found = f"{actual.dtype.name}{list(actual.shape)}"
        raise WrongResultError(f"expected {dtype}{expected.shape}, but got {found}")

    values, wanted, error = actual.numpy().astype(np.float64), expected.value, expected.error
    if dtype in FLOATS:
        rounding, smallest, largest = _PRECISIONS[dtype]
        is_known = np.isfinite(error) & ~(np.isfinite(wanted) & (np.abs(wanted) > largest))
        is_close = np.abs(values - wanted) <= error + rounding * (np.abs(wanted) + smallest)
        is_close &= np.isfinite(wanted)
    else:
        is_known, is_close = (error < 0.5) & np.isfinite(wanted), False
        wanted = np.round(np.nan_to_num(wanted)).astype(np.int64).astype(dtype)  # it wraps
    is_right = is_close | (values == wanted) | (np.isnan(values) & np.isnan(wanted))
    if (wrong := np.asarray(is_known & ~is_right)).any():
        at = tuple(map(int, np.argwhere(wrong)[0]))
        raise WrongResultError(f"at {list(at)} expected {wanted[at]}, but got {values[at]}")
    known = int(np.count_nonzero(is_known))
    return Counter({"elements compared": known, "elements left open": values.size - known})
