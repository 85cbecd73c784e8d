"""Descriptions of tensor arguments, which become tensors once a dtype and sizes are chosen."""

import math
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Values:
    """Numbers of the dtype under test, between about -3 and 3. No integer is zero.

    A shape is written as "a b 3". A letter stands for a size that the test chooses.
    """

    shape: str = ""

    def make(self, dtype, sizes, generator):
        shape = [_size(size, sizes) for size in self.shape.split()]
        return self.fill(shape, dtype, sizes, generator)

    def fill(self, shape, dtype, sizes, generator):
        noise = torch.randn(shape, dtype=torch.float64, generator=generator)
        if dtype.is_floating_point:
            return noise.to(dtype)
        if dtype == torch.bool:
            return noise > 0
        whole = (noise.abs() * 2).ceil().clamp(1, 4)
        return (whole if dtype == torch.uint8 else whole * noise.sign()).to(dtype)


class Probabilities(Values):
    def fill(self, shape, dtype, sizes, generator):
        return (0.05 + 0.9 * torch.rand(shape, generator=generator)).to(dtype)


class Distinct(Values):
    """No two are equal, as far as the dtype allows, so that their order is beyond doubt."""

    def fill(self, shape, dtype, sizes, generator):
        return torch.randperm(math.prod(shape), generator=generator).view(shape).to(dtype)


class Signs(Values):
    def fill(self, shape, dtype, sizes, generator):
        return (torch.randint(2, shape, generator=generator) * 2 - 1).to(dtype)


class Mask(Values):
    def fill(self, shape, dtype, sizes, generator):
        return super().fill(shape, torch.bool, sizes, generator)


@dataclass(frozen=True)
class Bytes(Values):
    """The whole range of `dtype`, or else of the dtype under test if that has 8 bits."""

    dtype: torch.dtype | None = None

    def fill(self, shape, dtype, sizes, generator):
        dtype = self.dtype or (torch.int8 if dtype == torch.int8 else torch.uint8)
        return torch.randint(256, shape, generator=generator).to(dtype)


@dataclass(frozen=True)
class Scales(Values):
    """Small powers of two times `unit`, in float32, so that sums of their multiples are exact."""

    unit: float = 1 / 64

    def fill(self, shape, dtype, sizes, generator):
        return self.unit * 2.0 ** torch.randint(3, shape, generator=generator)


class Biases(Values):
    def fill(self, shape, dtype, sizes, generator):
        return torch.randint(-9999, 9999, shape, generator=generator, dtype=torch.int32)


@dataclass(frozen=True)
class Indices(Values):
    below: str = "1"

    def fill(self, shape, dtype, sizes, generator):
        return torch.randint(max(_size(self.below, sizes), 1), shape, generator=generator)


class Weights(Values):
    """Small enough that a product with them, taken again and again, does not grow."""

    def fill(self, shape, dtype, sizes, generator):
        return super().fill(shape, dtype, sizes, generator) / 4


@dataclass(frozen=True)
class Given(Values):
    """Just these integers, in int64."""

    values: tuple[int, ...] = ()

    def fill(self, shape, dtype, sizes, generator):
        return torch.tensor(self.values).view(shape)


class UnrepeatedIndices(Indices):
    """No two along dimension 1 are equal."""

    def fill(self, shape, dtype, sizes, generator):
        every = [shape[0], _size(self.below, sizes), *shape[2:]]
        return torch.rand(every, generator=generator).argsort(1)[:, : shape[1]].contiguous()


def _size(text, sizes):
    return int(text) if text.isdigit() else sizes[text]
