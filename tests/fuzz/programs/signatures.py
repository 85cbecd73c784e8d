"""Random arguments: their types, their values and their defaults."""

import json
import re
from dataclasses import dataclass

INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
DTYPE_GROUPS = {
    "floating": FLOATS,
    "integer": INTEGERS,
    "numeric": INTEGERS + FLOATS,
    "all": ("bool", *INTEGERS, *FLOATS),
}

# Every dtype holds these numbers exactly, apart from their signs and fractions.
VALUES = {
    "int": (-3, -1, 0, 1, 2, 5),
    "float": (-2.5, -0.25, 0.0, 0.5, 1.0, 3.0),
    "Scalar": (-2, 0, 1, 3),
    "bool": (False, True),
    "str": ("", "tanh", 'a "*/" \\', "??/ é{{"),
    "ScalarType": FLOATS,
    "Device": ("cpu", "meta"),
    "Dimname": ("N", "C"),
    "MemoryFormat": ("contiguous_format", "channels_last"),
}
EXTREMES = {
    "int": (-(2**63), 2**63 - 1, 2**31),
    "float": (1e308, 5e-324, -0.0, float("inf"), -float("inf"), 2**62),
    "Scalar": (True, 0.5, float("inf"), -(2**63)),
    "Device": ("cuda", "cuda:1", "gpu", "cpu:1", ""),
    "Dimname": ("é", "0", "a b", ""),
    "ScalarType": ("bool", *INTEGERS),
}
_LISTED = ("int", "float", "Dimname")


@dataclass(frozen=True)
class Argument:
    name: str
    type: str
    default: str = ""  # as it is written
    is_mask: bool = False

    def __str__(self):
        return f"{self.type} {self.name}{self.default and '='}{self.default}"

    @property
    def base(self):
        return re.match(r"\w+", self.type)[0]

    @property
    def kind(self):
        """The type without its mark, size or `?`."""
        return self.base + "[]" * ("[" in self.type)

    @property
    def size(self):
        return int(found[1]) if (found := re.search(r"\[(\d+)", self.type)) else 0

    @property
    def is_optional(self):
        return self.type.endswith("?")


def random_type(random):
    """Of anything but tensors."""
    base = random.choice([*VALUES, "int", "int", "float", "bool"])
    brackets = random.choice(["", "", "[]", "[1]", "[2]"]) if base in _LISTED else ""
    return base + brackets + "?" * (random.random() < 0.3)


def random_value(random, argument, *, is_wild=False):
    if argument.is_optional and random.random() < 0.4:
        return None
    values = VALUES[argument.base] + EXTREMES.get(argument.base, ()) * (
        is_wild and random.random() < 0.3
    )
    if argument.kind == argument.base:
        return random.choice(values)
    return random.choices(values, k=argument.size or random.choice([0, 1, 2, 2, 3, 3]))


def random_default(random, argument, *, is_wild):
    value = random_value(random, argument, is_wild=is_wild)
    if value and argument.size and (argument.base == "Dimname" or random.random() < 0.5):
        value = value[0]
    elif value and argument.kind == "Dimname[]":
        value = []  # no other can be written
    return written(value, argument.base)


def written(value, base):
    if isinstance(value, list):
        return f"[{', '.join(written(each, base) for each in value)}]"
    if isinstance(value, str) and base not in ("ScalarType", "MemoryFormat"):
        return json.dumps(value, ensure_ascii=False)
    return str(value)


def signature(random, name, arguments, results):
    """Those with defaults go last, or else a `*` goes before them."""
    star = random.randrange(1, len(arguments) + 4)
    positional = sorted(arguments[:star], key=lambda each: bool(each.default))
    listed = [*positional, *["*"] * (star < len(arguments)), *arguments[star:]]
    returned = results[0] if len(results) == 1 else f"({', '.join(results)})"
    return f"{name}({', '.join(map(str, listed))}) -> {returned}"
