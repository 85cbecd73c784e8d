"""What holds for every op, whatever its sizes, dtypes and layouts."""

import re
from dataclasses import dataclass
from itertools import cycle
from random import Random

import pytest
import torch
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

import opsmith

from .support import FULL_SWEEPS
from .support.cases import CASES, SIZES, Case
from .support.exchange import DTYPES, REFUSALS, map_tensors, tensors_in, to_torch
from .support.layouts import LAYOUTS, ON_EVERY_DEVICE, WRITABLE
from .support.policies import ELIGIBLE, cast_by_hand
from .support.reference import with_changed_arguments
from .support.schema import OVERLOADS, SHAPED_BY_DATA

SETTINGS = settings(
    max_examples=25 if FULL_SWEEPS else 5,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    report_multiple_bugs=False,
)
# Hypothesis starts from the first. 17 is past a vector of any width.
SIZE = st.sampled_from([3, 2, 4, 5, 17, 1, 0])
# Errors that only the elements can show, which meta has none of.
ABOUT_ELEMENTS = re.compile("division by zero|but holds|expected 0 <=")


@dataclass(frozen=True)
class Example:
    case: Case
    dtype: torch.dtype
    sizes: dict
    seed: int

    def make(self, dtype=None):
        return self.case.make(dtype or self.dtype, self.sizes, self.seed)


def holds_for_every_op(where=lambda entry: True):
    """Makes a test of each overload from a function of one Example."""

    def decorate(check):
        @pytest.mark.parametrize("overload", [o for o, entry in OVERLOADS.items() if where(entry)])
        def test(overload):
            cases = CASES[overload]
            examples = st.builds(
                Example,
                case=st.sampled_from(cases),
                dtype=st.sampled_from(sorted(cases[0].dtypes, key=lambda d: d != torch.float32)),
                sizes=st.fixed_dictionaries(dict.fromkeys(SIZES, SIZE)),
                seed=st.integers(0, 2**16),
            )
            seed(overload)(SETTINGS(given(examples)(check)))()

        return test

    return decorate


@holds_for_every_op(lambda entry: entry.signature.tensors)
def test_any_layout_gives_the_result_of_its_contiguous_copy(example):
    case, arguments = example.case, example.make()
    # Each layout for all of the tensors, and then a different one for each.
    mixed = Random(example.seed).sample(list(LAYOUTS), len(LAYOUTS))
    for names in [*([name] for name in LAYOUTS if name != "contiguous"), mixed]:
        laid_out = lay_out(case, case.place(arguments), names)
        expected = attempt(case, map_tensors(contiguous_copy, laid_out))
        actual = attempt(case, laid_out)
        if case.name == "view" and "use reshape" in str(actual):
            continue
        # A sum may take its terms in the order of memory.
        exact = case.entry.body_kind == "pointwise" and not case.entry.reduction_argument
        assert_same(case, actual, expected, exact=exact, note=f"layouts {names}")


@holds_for_every_op(lambda entry: entry.has_out)
def test_out_receives_the_result_of_the_plain_form(example):
    case, arguments = example.case, example.make()
    expected = attempt(case, case.place(arguments))
    if isinstance(expected, Exception):
        return
    results = tensors_in(expected)[: len(case.entry.signature.results)]
    for name, layout in WRITABLE.items():
        outs = [layout(opsmith.full(list(r.shape), 1, dtype=r.dtype)) for r in results]
        actual = attempt(case, case.place(arguments), out=outs if len(outs) > 1 else outs[0])
        assert_same(case, actual, expected, exact=case.entry.body_kind == "pointwise", note=name)
        assert all(
            given is returned for given, returned in zip(outs, tensors_in(actual), strict=False)
        )


@holds_for_every_op(lambda entry: entry.has_out and entry.signature.tensors)
def test_out_may_be_any_input_of_its_shape_and_dtype(example):
    case, arguments = example.case, example.make()
    expected = attempt(case, case.place(arguments))
    if not isinstance(expected, opsmith.Tensor):
        return
    for index, tensor in enumerate(tensors_in(case.place(arguments))):
        if (tensor.shape, tensor.dtype) == (expected.shape, expected.dtype):
            placed = case.place(arguments)
            actual = attempt(case, placed, out=tensors_in(placed)[index])
            assert_same(case, actual, expected, exact=False, note=f"out is tensor {index}")


@holds_for_every_op(lambda entry: entry.has_in_place)
def test_in_place_gives_the_result_of_the_plain_form_or_changes_nothing(example):
    case, arguments = example.case, example.make()
    first = case.entry.signature.arguments[0].name
    expected = attempt(case, case.place(arguments))
    for name, layout in WRITABLE.items():
        placed = case.place(arguments)
        target = placed[first] = layout(placed[first])
        actual = attempt(case, placed, "_")
        if fits(expected, target):
            for result in (actual, target):
                assert_same(case, result, expected.to(target.dtype), exact=False, note=name)
        else:
            assert isinstance(actual, Exception)
            assert torch.equal(to_torch(target), arguments[first])


@holds_for_every_op(lambda entry: entry.signature.full_name not in SHAPED_BY_DATA)
def test_meta_gives_the_shapes_dtypes_strides_and_errors_of_cpu(example):
    case, chooser = example.case, Random(example.seed)
    good = example.make()
    for arguments in (good, *(spoil(good, chooser) for _ in range(6))):
        if arguments.get("num_classes") == -1:
            continue  # the elements then give the shape
        names = chooser.sample(ON_EVERY_DEVICE, chooser.choice([1, 3]))
        on_cpu, on_meta = (
            attempt(case, lay_out(case, case.place(arguments, device), names))
            for device in ("cpu", "meta")
        )
        if not (isinstance(on_cpu, Exception) and ABOUT_ELEMENTS.search(str(on_cpu))):
            assert outline(on_meta) == outline(on_cpu), f"layouts {names} of {outline(arguments)}"


@holds_for_every_op(lambda entry: entry.signature.tensors)
def test_autocast_gives_the_result_of_casting_by_hand(example):
    case, chooser = example.case, Random(example.seed)
    policy = case.entry.autocast
    mixed = cycle(chooser.sample(ELIGIBLE, len(ELIGIBLE))).__next__
    for dtype in (example.dtype, *ELIGIBLE, mixed):
        arguments, low = example.make(dtype), chooser.choice([torch.float16, torch.bfloat16])
        with opsmith.autocast(DTYPES[low]):
            actual = attempt(case, case.place(arguments))
        if policy == "banned":
            assert case.entry.instead in str(actual)
            continue
        expected = attempt(case, case.place(cast_by_hand(case, policy, low, arguments)))
        assert_same(case, actual, expected, exact=True, note=f"{outline(arguments)} under {low}")


def attempt(case, arguments, suffix="", **options):
    """The results and changed arguments, or the error."""
    try:
        return with_changed_arguments(case, case.run(arguments, suffix, **options), arguments)
    except REFUSALS as error:
        return error


def lay_out(case, arguments, names):
    """Gives the tensors these layouts in turn, as far as one that the op changes can have them."""
    turn, laid_out = cycle(names), {}
    for key, value in arguments.items():
        allowed = WRITABLE if case.entry.signature.find(key).mutated else LAYOUTS
        laid_out[key] = map_tensors(
            lambda tensor, allowed=allowed: allowed.get(next(turn), contiguous_copy)(tensor), value
        )
    return laid_out


def contiguous_copy(tensor):
    return tensor.clone(memory_format=opsmith.contiguous_format)


def fits(result, target):
    """Whether `target` can take the result: it has its shape, and its kind or a higher one."""

    def kind(tensor):
        return 2 if tensor.dtype.is_floating_point else tensor.dtype is not opsmith.bool

    is_tensor = isinstance(result, opsmith.Tensor)
    return is_tensor and result.shape == target.shape and kind(result) <= kind(target)


def spoil(arguments, chooser):
    """Changes the rank, a size, the dtype or the value of one argument."""

    def change(value):
        if isinstance(value, torch.Tensor):
            return chooser.choice(
                [
                    value.unsqueeze(0),
                    value.new_ones(value.shape[1:]),
                    value.new_ones([size + 1 for size in value.shape]),
                    value.new_ones([*value.shape[:-1], 0]),
                    value.to(chooser.choice(list(DTYPES))),
                ]
            )
        if isinstance(value, list) and value:
            return chooser.choice([value[1:], value + value[:1], [change(value[0]), *value[1:]]])
        return chooser.choice([-9, -1, 0, 9]) if type(value) is int else value

    name = chooser.choice(list(arguments))
    return arguments | {name: change(arguments[name])}


def outline(value):
    """Everything about a value but the elements of its tensors."""
    if isinstance(value, Exception):
        return type(value), str(value).replace("meta", "cpu")
    return map_tensors(lambda t: (t.dtype, tuple(t.shape), getattr(t, "strides", None)), value)


def assert_same(case, actual, expected, exact, note):
    if isinstance(expected, Exception) or isinstance(actual, Exception):
        assert type(actual) is type(expected), f"{note}: {actual!r}, not {expected!r}"
    elif case.is_uninitialized:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), note
    else:
        torch.testing.assert_close(
            to_torch(actual),
            to_torch(expected),
            **({"rtol": 0, "atol": 0} if exact else {}),
            equal_nan=True,
            msg=lambda text: f"{note}: {text}",
        )
