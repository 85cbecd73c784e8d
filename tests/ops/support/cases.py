"""The table of test cases: arguments for every overload, from its signature or from a recipe."""

from dataclasses import dataclass

import torch
from opsmith._codegen.signature import Base

import opsmith

from .exchange import map_tensors, map_values, to_opsmith
from .operands import Mask, Values
from .recipes import RECIPES
from .schema import OVERLOADS

SIZES = {"a": 3, "b": 5, "c": 4, "d": 2}
DIMENSION_NAMES = ("N", "C", "H", "W")

_RANDOM = {"rand", "randn", "randint", "dropout"}
_BY_NAME = {"condition": Mask("a b c"), "mask": Mask("b c"), "dim0": 0, "size": [2, 3, 4]}
_BY_TYPE = {
    Base.TENSOR: Values("a b c"),
    Base.SCALAR: 2,
    Base.INT: 1,
    Base.FLOAT: 0.5,
    Base.BOOL: False,
    Base.DTYPE: torch.float64,
    Base.DIMNAME: "C",
    Base.DEVICE: torch.device("cpu"),
}


@dataclass(frozen=True)
class Case:
    overload: str
    row: dict  # the arguments by name, with descriptions in place of tensors

    @property
    def entry(self):
        return OVERLOADS[self.overload]

    @property
    def name(self):
        return self.entry.signature.name

    @property
    def dtypes(self):
        return [getattr(torch, name) for name in self.entry.dtypes]

    @property
    def usual_dtype(self):
        return torch.float32 if torch.float32 in self.dtypes else self.dtypes[-1]

    @property
    def is_random(self):
        if self.name == "rrelu":
            return self.row.get("training", False)
        return self.name in _RANDOM and self.row.get("train", True)

    @property
    def is_uninitialized(self):
        return self.name in ("empty", "empty_like")

    def make(self, dtype, sizes=SIZES, seed=0):
        """The arguments in PyTorch's types. `dtype` may be a function, called for each tensor."""
        generator = torch.Generator().manual_seed(seed)

        def make(value):
            if not isinstance(value, Values):
                return value
            return value.make(dtype() if callable(dtype) else dtype, sizes, generator)

        return map_values(make, self.row)

    def place(self, arguments, device="cpu"):
        """Copies of `arguments` in our types, on `device`."""
        ours = map_tensors(lambda tensor: tensor.to(device, copy=True), to_opsmith(arguments))
        return ours | ({"device": device} if self.entry.signature.find("device") else {})

    def run(self, arguments, suffix="", **options):
        """Calls our op. Random numbers are the same each time."""
        if any(argument.type.base is Base.DIMNAME for argument in self.entry.signature.arguments):
            arguments = map_tensors(lambda t: t.rename(*DIMENSION_NAMES[: t.ndim]), arguments)
        opsmith.manual_seed(0)
        return getattr(opsmith, self.name + suffix)(**arguments, **options)


def _derive(argument):
    value = _BY_TYPE.get(argument.type.base)
    if argument.name in _BY_NAME:
        return _BY_NAME[argument.name]
    if argument.type.is_list:
        return [value] * 3 if argument.is_tensor else [value]
    return value


def _derived_rows(entry):
    """One case with the defaults, and one without, in which a formula's tensors broadcast."""
    signature, varied = entry.signature, {}
    for argument in signature.arguments:
        if argument.default and argument.type.base is Base.BOOL:
            varied[argument.name] = not argument.default.value
        elif argument.default and (value := _derive(argument)) is not None:
            varied[argument.name] = value
    if entry.is_formula:
        varied |= {a.name: Values("b 1") for a in signature.tensors[1:] if a.name != "condition"}
    if entry.reduction_argument:
        return [{}, varied | {"reduction": 0}, varied | {"reduction": 2}]
    return [{}, varied] if varied else [{}]


def _cases_of(overload, entry):
    arguments = entry.signature.arguments
    rows = RECIPES.get(overload) or RECIPES.get(entry.signature.name) or _derived_rows(entry)
    cases = []
    for row in rows:
        given = {
            a.name: row[a.name] if a.name in row else _derive(a)
            for a in arguments
            if a.name in row or not a.default
        }
        if Case(overload, given) not in cases:
            cases.append(Case(overload, given))
    return cases


CASES = {overload: _cases_of(overload, entry) for overload, entry in OVERLOADS.items()}
