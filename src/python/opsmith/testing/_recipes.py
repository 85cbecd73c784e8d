"""Calls as plain data, which can be made and also be written as a program."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

import opsmith

from .._native import DType, MemoryFormat, Tensor
from ._call import Call, Op


def sample(
    sizes: Sequence[int],
    dtype: DType,
    between: tuple[float, float] | None = None,
    *,
    seed: int = 0,
) -> Tensor:
    """Random values, which the seed decides: even from low to below high, or else normal."""
    random = np.random.default_rng(seed)
    if between is None:
        values = random.standard_normal(sizes)
    else:
        low, high = between
        if dtype in (DType.uint8, DType.bool):
            low, high = max(low, 0), max(high, 1)
        values = random.uniform(low, high, sizes)
    return opsmith.tensor(
        np.asarray(values if dtype.is_floating_point else np.floor(values)), dtype
    )


@dataclass(frozen=True)
class Recipe:
    """A tensor: `values`, or else a `sample`."""

    sizes: tuple[int, ...]
    dtype: DType
    between: tuple[float, float] | None = None
    seed: int = 0
    values: tuple[float, ...] | None = None
    names: tuple[str, ...] = ()
    is_free: bool = False  # whether it is tried in the op's other dtypes

    def __repr__(self) -> str:
        dtype = source_of(self.dtype)
        if self.values is None:
            between = f", {self.between}" if self.between else ""
            text = f"testing.sample({list(self.sizes)}, {dtype}{between}, seed={self.seed})"
        else:
            text = f"opsmith.tensor({source_of(list(self.values))}, {dtype})"
            text += f".view({list(self.sizes)})" if len(self.sizes) != 1 else ""
        return f"{text}.rename({', '.join(map(source_of, self.names))})" if self.names else text


@lru_cache(maxsize=64)
def _make(recipe: Recipe) -> Tensor:
    if recipe.values is None:
        tensor = sample(recipe.sizes, recipe.dtype, recipe.between, seed=recipe.seed)
    else:
        tensor = opsmith.tensor(list(recipe.values), recipe.dtype).view(list(recipe.sizes))
    return tensor.rename(*recipe.names) if recipe.names else tensor


@dataclass(frozen=True)
class Case:
    """A call whose tensors are recipes."""

    arguments: dict[str, Any]
    device: str = "cpu"

    @cached_property
    def recipes(self) -> dict[str, Recipe]:
        """By the labels of `Call.tensors`."""
        found: dict[str, Recipe] = {}
        self.with_recipes(found.setdefault)
        return found

    @cached_property
    def dtype(self) -> DType | None:
        return next((recipe.dtype for recipe in self.recipes.values() if recipe.is_free), None)

    @cached_property
    def numel(self) -> int:
        return sum(math.prod(recipe.sizes) for recipe in self.recipes.values())

    def with_recipes(self, change: Callable[[str, Recipe], object]) -> "Case":
        def changed(label: str, value: object) -> object:
            if isinstance(value, list):
                return [changed(f"{label}[{index}]", each) for index, each in enumerate(value)]
            return change(label, value) if isinstance(value, Recipe) else value

        return replace(self, arguments={k: changed(k, v) for k, v in self.arguments.items()})

    def make(self, op: Op) -> Call:
        call = op.bind(**self.with_recipes(lambda _, recipe: _make(recipe)).arguments)
        return call if self.device == "cpu" else call.to(self.device)

    def source(self) -> str:
        """What `make` does, in Python."""
        lines = [f"    {name}={source_of(value)},\n" for name, value in self.arguments.items()]
        moved = "" if self.device == "cpu" else f".to({source_of(self.device)})"
        return "op.bind({}){}".format("".join(["\n", *lines]) if lines else "", moved)


def source_of(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(source_of, value))}]"
    if isinstance(value, DType | MemoryFormat):
        return f"opsmith.{value.name}"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, str) and '"' not in value and "'" not in value:
        return f'"{repr(value)[1:-1]}"'
    return repr(value)
