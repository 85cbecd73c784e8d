"""Finds calls that an op accepts: those of its entry, or else guessed ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, islice, product
from typing import Any

import numpy as np

from .._codegen.model import Sample, SampleTensor
from .._codegen.signature import Base, Parameter
from .._native import DType
from .._observe import observe
from . import _guesses as guesses
from ._call import Op
from ._compare import limits_of
from ._errors import OP_ERRORS, CheckError, NotRunError
from ._expressions import evaluate
from ._fences import foresee, run_fenced
from ._guesses import Sizes
from ._recipes import Case, Recipe

_TRIES = 1500  # for each size of the first tensor
_MOST_CHANGES = 3
_LARGEST_RESULT = 1 << 18
_LIST_LENGTH = 2
_VARIATIONS = 2  # of each argument
_SHADOWED = "an earlier overload takes the call"
_USUAL_FIRST = (DType.float32, DType.float64, DType.int64, DType.int32)

# For each thing that can be chosen, a place in its list of guesses. One that is absent is 0.
Knob = tuple[str, str]
Choices = dict[Knob, int]
_RANGE: Knob = ("", "range")


class Search:
    def __init__(self, op: Op, device: str, announce: Callable[[Case], None]) -> None:
        """`announce` hears of each case before the op sees it, since that may be the last."""
        self._op, self._device, self._announce = op, device, announce
        self._signature = op.model.signature
        self._refusal = ""
        self._values = {
            argument.name: guesses.values_for(argument, op.model)
            for argument in self._signature.arguments
            if not argument.is_tensor
        }
        listed = [DType[name] for name in op.model.entry.dtypes]
        self.dtypes = [*dict.fromkeys([*(d for d in _USUAL_FIRST if d in listed), *listed])]

    def cases(self) -> list[Case]:
        """In the op's most usual dtype."""
        if samples := self._op.model.samples:
            return [self._given(sample) for sample in samples]
        kinds = {dtype.is_floating_point: dtype for dtype in reversed(self.dtypes)}
        dtypes = dict.fromkeys([*self.dtypes[:2], *kinds.values()])
        for required, dtype in product(self._argument_sets(), dtypes):
            if found := self._guessed(required, dtype):
                # If each tensor had to leave that dtype, the one that they went to is the op's own.
                taken = [r.dtype for r in found[0].recipes.values() if r.dtype != DType.bool]
                if found[0].dtype is None and taken and taken[0] in self.dtypes:
                    found = self._guessed(required, taken[0]) or found
                return list({case.source(): case for case in found}.values())
        reason = f" ({self._refusal})" if self._refusal else ""
        raise NotRunError(f"no call was found that the op accepts{reason}; give it test samples")

    def retyped(self, case: Case, dtype: DType) -> tuple[Case, bool] | None:
        """The case in another dtype if it has one, and whether the op accepts that."""
        own = case.dtype
        is_given = bool(self._op.model.samples)
        if own is None or (is_given and own.is_floating_point != dtype.is_floating_point):
            return None
        free = [label for label, recipe in case.recipes.items() if recipe.is_free]

        def changed(labels: list[str], between: tuple[float, float] | None) -> Case:
            return case.with_recipes(
                lambda label, recipe: (
                    replace(recipe, dtype=dtype, between=between or recipe.between)
                    if label in labels
                    else replace(recipe, is_free=False)
                )
            )

        ranges: list[tuple[float, float] | None] = [None]
        if own.is_floating_point != dtype.is_floating_point:
            ranges = [each[not dtype.is_floating_point] for each in guesses.RANGES]
        # `dtypes` binds only the first tensor, so the others may have to stay as they are.
        tried = [changed(labels, between) for labels in (free, free[:1]) for between in ranges]
        if any(not self._fits(recipe) for recipe in tried[0].recipes.values()):
            return None
        accepted = next(filter(self.accepts, tried), None)
        return accepted or tried[0], accepted is not None

    def accepts(self, case: Case) -> bool:
        return self._judge(case) is not None

    def _fits(self, recipe: Recipe) -> bool:
        """Whether a narrow integer can hold what a sample asks for."""
        if recipe.dtype.is_floating_point or not self._op.model.samples:
            return True
        limits = limits_of(recipe.dtype)
        low, high = recipe.between or (0, 1)
        return all(limits[0] <= value <= limits[1] for value in recipe.values or (low, high - 1))

    def _judge(self, case: Case) -> bool | None:
        """Whether the results are finite, or None if the op refuses the call."""
        self._announce(case)
        call = case.make(self._op)
        try:
            with observe() as seen:
                foreseen = foresee(call)
            is_guess = not self._op.model.samples
            if is_guess and any(each.numel() > _LARGEST_RESULT for each in foreseen or ()):
                return None
            if foreseen is None:
                with observe() as seen:
                    call.private().invoke()
            ours = (
                each.schema for each in seen if each.schema.library == self._op.library.__name__
            )
            called = next(schema for schema in ours if schema.name == self._signature.name)
            if called.overload != self._signature.overload:
                self._refusal = self._refusal or _SHADOWED
                return None
            outputs = run_fenced(call).outputs
        except OP_ERRORS as error:
            self._refusal = self._refusal or str(error).partition("\n")[0]
            return None
        except CheckError:
            return True  # the memory check reports it
        return all(np.isfinite(output.values).all() for output in outputs.values())

    def _given(self, sample: Sample) -> Case:
        listed = [v if isinstance(v, tuple) else (v,) for v in sample.arguments.values()]
        tensors = [each for items in listed for each in items if isinstance(each, SampleTensor)]
        has_floats = any(tensor.is_floating and not tensor.dtype for tensor in tensors)
        seeds = iter(range(len(tensors)))

        def convert(value: Any) -> Any:
            if isinstance(value, tuple):
                return [convert(each) for each in value]
            if not isinstance(value, SampleTensor):
                return evaluate(value, {}, self._op.library)
            is_floating = value.is_floating
            fitting = [dtype for dtype in self.dtypes if dtype.is_floating_point == is_floating]
            is_free = not value.dtype and is_floating == has_floats and bool(fitting)
            dtype = DType[value.dtype or ("float32" if is_floating else "int64")]
            dtype = fitting[0] if is_free else dtype
            seed = next(seeds)
            return Recipe(
                value.sizes, dtype, value.bounds, seed, value.values, value.names, is_free
            )

        case = Case({name: convert(v) for name, v in sample.arguments.items()}, self._device)
        self._refusal = ""
        if not self.accepts(case):
            error = NotRunError if self._refusal == _SHADOWED else CheckError
            raise error(f"the sample {sample.text} is refused: {self._refusal}")
        return case

    def _argument_sets(self) -> Iterator[list[Parameter]]:
        """Those with no default. A `require` or an earlier overload may call for one more."""
        arguments = self._signature.arguments
        yield [each for each in arguments if not each.default]
        for extra in (each for each in arguments if each.default):
            yield [each for each in arguments if not each.default or each is extra]

    def _guessed(self, required: list[Parameter], dtype: DType) -> list[Case]:
        if not all(self._values[each.name] for each in required if not each.is_tensor):
            self._refusal = self._refusal or "text is never guessed"
            return []
        found: list[tuple[Sizes, Choices]] = []
        for sizes in guesses.SMALL_SIZES:
            # Once the op's needs are known, a size that does not suit them gets fewer tries.
            near = [choices for _, choices in found[-1:]]
            tried = [*near, *islice(self._choices(required), _TRIES // (8 if found else 1))]
            choices = self._first_accepted(required, sizes, dtype, tried)
            if choices is not None:
                found.append((sizes, choices))
        if not found:
            return []
        cases = [self._build(required, sizes, dtype, choices) for sizes, choices in found]
        cases += self._variations(required, *found[0], dtype)
        for (small, choices), large in product(found, guesses.LARGE_SIZES):
            case = self._build(required, large, dtype, choices)
            if len(small) == len(large) and case.numel < 8 * np.prod(large) and self.accepts(case):
                return [*cases, case]
        return cases

    def _variations(
        self, required: list[Parameter], sizes: Sizes, base: Choices, dtype: DType
    ) -> Iterator[Case]:
        """Changes each setting on its own, and gives each optional tensor."""
        for argument in self._signature.arguments:
            given = [each for each in self._signature.arguments if each in (*required, argument)]
            tried = [base | choices for choices in self._choices([argument], ranges=False)]
            if not argument.is_tensor:
                default = (
                    evaluate(argument.default, {}, self._op.library) if argument.default else ()
                )
                cases = (self._build(given, sizes, dtype, choices) for choices in tried)
                others = (case for case in cases if case.arguments[argument.name] != default)
                if argument.type.base is not Base.DEVICE:
                    yield from islice(filter(self.accepts, others), _VARIATIONS)
            elif argument not in required:
                ranged = [c | {_RANGE: i} for c in tried for i in range(len(guesses.RANGES))]
                if (choices := self._first_accepted(given, sizes, dtype, ranged)) is not None:
                    yield self._build(given, sizes, dtype, choices)

    def _first_accepted(
        self, given: list[Parameter], sizes: Sizes, dtype: DType, tried: list[Choices]
    ) -> Choices | None:
        for choices in tried:
            is_finite = self._judge(self._build(given, sizes, dtype, choices))
            if is_finite is None:
                continue
            # NaN and infinities would hide wrong values.
            others = (choices | {_RANGE: index} for index in range(len(guesses.RANGES)))
            finite = (c for c in others if self._judge(self._build(given, sizes, dtype, c)))
            return choices if is_finite else next(finite, choices)
        return None

    def _choices(self, given: list[Parameter], *, ranges: bool = True) -> Iterator[Choices]:
        """The first guess for everything, and then ever more changes to it."""
        counts = {_RANGE: len(guesses.RANGES)} if ranges else {}
        for argument in given:
            if not argument.is_tensor:
                counts[argument.name, "value"] = len(self._values[argument.name])
                continue
            if argument != self._signature.tensors[0]:
                counts[argument.name, "sizes"] = len(guesses.related_sizes((1,)))
            counts[argument.name, "dtype"] = 1 + len(guesses.FIXED_DTYPES)
        if not all(counts.values()):
            return
        first = dict.fromkeys(counts, 0)
        sized = [knob for knob in counts if knob[1] == "sizes"]
        for changes in range(_MOST_CHANGES + 1):
            for knobs in combinations(counts, changes):
                for places in product(*(range(1, counts[knob]) for knob in knobs)):
                    yield first | dict(zip(knobs, places, strict=True))
            if changes == 1 and sized[1:]:
                # Many tensors often share one change, as the parameters of a norm do.
                yield from (first | dict.fromkeys(sized, i) for i in range(1, counts[sized[0]]))

    def _build(self, given: list[Parameter], first: Sizes, dtype: DType, choices: Choices) -> Case:
        is_named = any(argument.type.base is Base.DIMNAME for argument in given)
        related = guesses.related_sizes(first)
        arguments: dict[str, Any] = {}
        for number, argument in enumerate(given):
            name = argument.name
            if not argument.is_tensor:
                arguments[name] = self._values[name][choices.get((name, "value"), 0)]
                continue
            sizes = related[choices.get((name, "sizes"), 0) % len(related)]
            kind = choices.get((name, "dtype"), 0)
            own = (dtype, *guesses.FIXED_DTYPES)[kind]
            between = guesses.RANGES[choices.get(_RANGE, 0)][not own.is_floating_point]
            if kind and not own.is_floating_point:
                between = (0, 2)  # a mask, or an index into any dimension
            names = (
                tuple(guesses.DIMENSION_NAMES[: len(sizes)]) if is_named and sizes == first else ()
            )
            recipe = Recipe(sizes, own, between, number, names=names, is_free=kind == 0)
            more = [replace(recipe, seed=number + 100 * index) for index in range(_LIST_LENGTH)]
            arguments[name] = more if argument.type.is_list else recipe
        return Case(arguments, self._device)
