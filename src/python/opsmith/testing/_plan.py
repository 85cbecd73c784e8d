"""Which calls each check makes of an op."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from .._codegen.model import Formula
from .._library import schemas
from .._native import DType
from ._agreement import check_autocast, check_device, check_dtype, check_reference, check_shape
from ._call import Op
from ._errors import NotRunError
from ._fences import LAYOUTS
from ._forms import OVERLAPPING, WIDER, check_in_place, check_out
from ._gradient import check_gradient, check_gradient_device, check_gradient_dtype
from ._memory import check_empty, check_layout, check_memory
from ._recipes import Case, Recipe, source_of
from ._search import Search

_SMALL = 8192  # elements; a guessed call with more gets only the cheaper trials
_CASES_IN_DEPTH = 4  # of the guessed ones, which get every layout in every dtype
_LOW_TYPES = (DType.float16, DType.bfloat16)


@dataclass(frozen=True)
class Trial:
    """One of the package's checks, on one case."""

    check: Callable[..., None]
    case: Case
    options: tuple[object, ...] = ()

    def run(self, op: Op) -> None:
        self.check(self.case.make(op), *self.options)

    def source(self) -> str:
        """The same as `run`, in Python."""
        arguments = ", ".join(["call", *map(source_of, self.options)])
        return f"call = {self.case.source()}\ntesting.{self.check.__name__}({arguments})"


class Plan:
    """Has a method for each check of the schema's list, which gives its trials."""

    def __init__(self, op: Op, no_cuda: str, announce: Callable[[Trial], None]) -> None:
        """`no_cuda` says why cuda cannot be used, if it cannot."""
        self._op, self._no_cuda = op, no_cuda
        self._entry = op.model.entry
        self._has_cpu = self._entry.body_kind != "kernels" or "cpu" in self._entry.kernels
        home = "cpu" if self._has_cpu else "cuda"
        self._search = Search(op, home, lambda case: announce(Trial(check_memory, case)))

    def trials(self, check: str) -> list[Trial]:
        return list(getattr(self, f"_{check}")())

    def _memory(self) -> Iterator[Trial]:
        return (Trial(check_memory, case) for case in self._all_cases)

    def _shape(self) -> Iterator[Trial]:
        if any(result.is_tensor for result in self._op.model.signature.results):
            yield from (Trial(check_shape, case) for case in self._all_cases)

    def _reference(self) -> Iterator[Trial]:
        model = self._op.model
        if model.reference or isinstance(model.body, Formula):
            return (Trial(check_reference, case) for case in self._all_cases)
        if self._entry.body_kind == "composite" or not model.signature.results:
            return iter(())
        raise NotRunError("the entry has no test reference, so nothing says what is right")

    def _layouts(self) -> Iterator[Trial]:
        for case in self._in_depth:
            read = self._read(case)
            is_small = case.numel <= _SMALL and case in self._cases
            for name, layout in LAYOUTS.items():
                fitting = [
                    label
                    for label, recipe in case.recipes.items()
                    if len(recipe.sizes) >= layout.least_rank
                    if name != "broadcast" or label in read
                ]
                if not fitting or name == "contiguous":
                    continue
                # Alone first, to name the culprit. All at once is what a fast path tests for.
                groups = [[label] for label in fitting if is_small and fitting[1:]]
                for labels in (*groups, fitting):
                    yield Trial(check_layout, case, (name, *labels))

    def _dtypes(self) -> Iterator[Trial]:
        refused = {case.dtype: case for case, _ in reversed(self._retyped)}
        missing = [case for dtype, case in refused.items() if dtype not in self._taken]
        for case in (*self._all_cases, *missing):
            if case.dtype:
                yield Trial(check_dtype, case, (case.dtype, self._widest(case.dtype)))

    def _empty(self) -> Iterator[Trial]:
        return (Trial(check_empty, case) for case in self._empty_cases)

    def _out(self) -> Iterator[Trial]:
        kinds = ("contiguous", "offset", "transposed", "stepped", WIDER, OVERLAPPING)
        if self._entry.has_out:
            yield from (Trial(check_out, c, (kind,)) for c, kind in product(self._in_depth, kinds))

    def _in_place(self) -> Iterator[Trial]:
        if self._entry.has_in_place:
            yield from (Trial(check_in_place, case) for case in self._all_cases)

    def _autocast(self) -> Iterator[Trial]:
        for case, low in product(self._small_cases, _LOW_TYPES):
            yield Trial(check_autocast, case, (low,))
            eligible = [k for k in self._read(case) if case.recipes[k].dtype == DType.float32]
            for labels in dict.fromkeys([tuple(eligible), tuple(eligible[:1])]) if eligible else ():
                yield Trial(check_autocast, _with_dtype(case, labels, low), (low,))

    def _gradient(self) -> Iterator[Trial]:
        if not self._is_differentiable:
            return
        for case in self._all_cases:
            names = self._differentiated(case)
            if not names or (case.numel > _SMALL and not self._op.model.samples):
                continue
            dtype = case.dtype
            # Each alone, since a backward pass may skip what is not wanted.
            for group in (*([name] for name in names if names[1:]), names):
                if dtype and dtype.is_floating_point and dtype != self._widest(dtype):
                    yield Trial(check_gradient_dtype, case, (dtype, self._widest(dtype), *group))
                else:
                    yield Trial(check_gradient, case, tuple(group))

    def _devices(self) -> Iterator[Trial]:
        if self._entry.body_kind == "kernels" and not {"cpu", "cuda"} <= {*self._entry.kernels}:
            return
        if self._no_cuda:
            raise NotRunError(self._no_cuda)
        repeated = [c for c in ("memory", "layouts", "empty") if c not in self._entry.test.skip]
        for trial in (trial for check in repeated for trial in self.trials(check)):
            if trial.case.numel <= _SMALL or trial.check is check_memory:
                yield replace(trial, case=replace(trial.case, device="cuda"))
        for case in self._all_cases:
            yield Trial(check_device, case, ("cuda",))
        if self._is_differentiable and "gradient" not in self._entry.test.skip:
            for case in self._in_depth:
                for name in self._differentiated(case) if case.numel <= _SMALL else ():
                    yield Trial(check_gradient_device, case, ("cuda", name))

    @cached_property
    def _cases(self) -> list[Case]:
        if not self._has_cpu and self._no_cuda:
            raise NotRunError(self._no_cuda)
        return self._search.cases()

    @cached_property
    def _small_cases(self) -> list[Case]:
        return [case for case in self._cases if case.numel <= _SMALL or self._op.model.samples]

    @cached_property
    def _retyped(self) -> list[tuple[Case, bool]]:
        pairs = product(self._small_cases, self._search.dtypes)
        found = (self._search.retyped(case, dtype) for case, dtype in pairs if dtype != case.dtype)
        return [each for each in found if each]

    @cached_property
    def _all_cases(self) -> list[Case]:
        return [*self._cases, *(case for case, is_accepted in self._retyped if is_accepted)]

    @cached_property
    def _taken(self) -> list[DType]:
        return [*dict.fromkeys(case.dtype for case in self._all_cases if case.dtype)]

    @cached_property
    def _in_depth(self) -> list[Case]:
        retyped = self._all_cases[len(self._cases) :]
        if not self._op.model.samples:
            retyped = retyped[: _CASES_IN_DEPTH * (len(self._search.dtypes) - 1)]
        return [*self._cases, *retyped]

    @cached_property
    def _empty_cases(self) -> list[Case]:
        """Each size becomes 0 wherever it stands, and then in each tensor alone."""
        found = {}
        for case in self._small_cases:
            recipes = case.recipes
            sizes = dict.fromkeys(size for recipe in recipes.values() for size in recipe.sizes)
            # Without a rule of its own, a kernel may count on sizes that nothing checks.
            alone = [(label,) for label in recipes if not self._entry.kernels or self._entry.infer]
            for size, labels in product(sizes, [tuple(recipes), *alone]):
                emptied = _emptied(case, labels, size)
                if any(0 in recipe.sizes for recipe in emptied.recipes.values()):
                    found[emptied.source()] = emptied
        return list(found.values())

    @cached_property
    def _is_differentiable(self) -> bool:
        text = self._op.model.signature.text
        return any(s.differentiable for s in schemas(self._op.library) if s.signature == text)

    def _read(self, case: Case) -> list[str]:
        mutated = {
            argument.name for argument in self._op.model.signature.tensors if argument.mutated
        }
        return [label for label in case.recipes if label.partition("[")[0] not in mutated]

    def _differentiated(self, case: Case) -> list[str]:
        entry, signature = self._entry, self._op.model.signature
        returned = {result.alias for result in signature.results}
        names = {
            argument.name
            for argument in signature.tensors
            if entry.is_formula or not entry.grads or argument.name in entry.grads_by_name
            if not entry.is_constant_in(argument.name)
            if not argument.mutated or argument.alias in returned
        }
        return [
            label
            for label, recipe in case.recipes.items()
            if recipe.dtype.is_floating_point and label.partition("[")[0] in names
        ]

    def _widest(self, dtype: DType) -> DType:
        """Of the dtypes of its kind that the op was seen to take."""
        alike = (each for each in self._taken if each.is_floating_point == dtype.is_floating_point)
        return max([dtype, *alike], key=lambda each: each.itemsize)


def _with_dtype(case: Case, labels: tuple[str, ...], dtype: DType) -> Case:
    return case.with_recipes(lambda label, r: replace(r, dtype=dtype) if label in labels else r)


def _emptied(case: Case, labels: tuple[str, ...], size: int) -> Case:
    def empty(label: str, recipe: Recipe) -> Recipe:
        if label not in labels or size not in recipe.sizes:
            return recipe
        sizes = tuple(0 if each == size else each for each in recipe.sizes)
        return replace(recipe, sizes=sizes, values=None)

    return case.with_recipes(empty)
