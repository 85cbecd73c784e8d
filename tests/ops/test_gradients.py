"""The gradient of every op: against finite differences, and against PyTorch's."""

import math
import re

import pytest
import torch

import opsmith

from .support.capture import Call
from .support.cases import CASES, SIZES
from .support.compare import widen
from .support.exchange import (
    REFUSALS,
    UnsupportedTypeError,
    describe,
    map_tensors,
    map_values,
    tensors_in,
    to_opsmith,
    to_torch,
)
from .support.gradients import (
    DIFFERENTIABLE,
    WITHOUT_GRADIENT,
    gradients_of,
    is_floating,
    variables_of,
    weights_for,
)
from .support.layouts import LAYOUTS, ON_EVERY_DEVICE
from .support.operands import Signs
from .support.opinfos import ORACLES
from .support.reference import EQUIVALENTS, reference
from .support.schema import OVERLOADS, SHAPED_BY_DATA, overloads_of
from .support.tally import TALLY

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch's, about its own samples

# Each error as a share of the gradient's largest element. The inputs are the same on both sides, so
# these allow for a few roundings along the way.
TOLERANCES = {torch.float64: 1e-10, torch.float32: 2e-5, torch.float16: 8e-3, torch.bfloat16: 6e-2}
STEP = 1e-6
# From a branch that is not taken. Finite differences vouch for our values there.
LEAKS_NAN_IN_PYTORCH = {"poisson_nll_loss"}

for_each_op = pytest.mark.parametrize("overload", [o for o in OVERLOADS if o in DIFFERENTIABLE])


def test_every_op_that_takes_and_gives_floats_is_differentiable():
    constant = set()
    for overload in OVERLOADS.keys() - DIFFERENTIABLE:
        case = CASES[overload][0]
        arguments = case.place(case.make(case.usual_dtype))
        if variables_of(case.name, arguments) and any(
            map(is_floating, tensors_in(case.run(arguments)))
        ):
            constant.add(case.name)
    by_design = {"dequantize", "detach", "empty_like", "full_like", "ones_like", "zeros_like"}
    assert constant == by_design | {"adamw_step_", "sgd_step_", "unscale_"}


@for_each_op
def test_finite_differences_agree(overload, device):
    checked = 0
    for case in CASES[overload]:
        arguments = case.make(torch.float64)
        run = runner(case)

        def loss(moved, case=case, run=run):
            results = to_torch([*filter(is_floating, tensors_in(run(case.place(moved, device))))])
            pairs = zip(results, weights_for(results), strict=True)
            return sum((result * weight).sum().item() for result, weight in pairs)

        if case.row.get("dtype", torch.float64) != torch.float64:
            continue  # rounding would drown the step
        if math.isnan(loss(arguments)):  # outside the op's domain
            arguments = map_tensors(lambda t: 0.05 + t.abs() % 0.9, arguments)
        for key in variables_of(case.name, arguments):
            if isinstance(case.row[key], Signs):
                continue  # labels, at which the op jumps
            gradients = gradients_of(run, case.place(arguments, device), [key])
            for seed in range(2):
                noise = torch.Generator().manual_seed(100 + seed)
                ways = [torch.randn(g.shape, dtype=g.dtype, generator=noise) for g in gradients]
                ahead, behind = (loss(moved(arguments, key, ways, step)) for step in (STEP, -STEP))
                slope = sum((g * way).sum().item() for g, way in zip(gradients, ways, strict=True))
                assert slope == pytest.approx((ahead - behind) / (2 * STEP), rel=1e-5, abs=1e-6), (
                    f"{key} of {describe(arguments)}"
                )
                checked += 1
    assert checked or overload == "to.device"  # all of whose cases round


@for_each_op
def test_every_dtype_gives_pytorchs_gradient(overload, device):
    for case in CASES[overload]:
        for dtype in TOLERANCES:
            for sizes in (SIZES, {"a": 2, "b": 17, "c": 35, "d": 1}):
                arguments = case.make(dtype, sizes)
                check_against_pytorch(case, arguments, case.place(arguments, device))


@for_each_op
def test_every_layout_gives_pytorchs_gradient(overload, device):
    names = ON_EVERY_DEVICE if device == "cuda" else LAYOUTS
    for case in CASES[overload]:
        for layout in (LAYOUTS[name] for name in names):
            placed = case.place(case.make(torch.float32), device)
            if case.name != "view":
                read = [key for key in placed if not case.entry.signature.find(key).mutated]
                placed |= {key: map_tensors(layout, placed[key]) for key in read}
            arguments = case.make(torch.float32) | {
                key: to_torch(map_tensors(opsmith.Tensor.clone, value))
                for key, value in placed.items()
                if tensors_in(value)
            }
            keeps_values = layout not in (LAYOUTS["broadcast first"], LAYOUTS["broadcast last"])
            if keeps_values or case.name not in ("sort", "topk", "nuclear_norm"):  # these would tie
                check_against_pytorch(case, arguments, placed, *[layout] * keeps_values)


@for_each_op
def test_empty_tensors_get_gradients_of_their_shape(overload, device):
    for case in CASES[overload]:
        for sizes in ({**SIZES, name: 0} for name in SIZES):
            placed = case.place(case.make(torch.float32, sizes), device)
            try:
                runner(case)(placed)
            except REFUSALS:
                continue
            variables = variables_of(case.name, placed)
            gradients = gradients_of(runner(case), placed, variables)
            leaves = filter(is_floating, tensors_in([placed[key] for key in variables]))
            assert [g.shape for g in gradients] == [leaf.shape for leaf in leaves]


@pytest.mark.cpu_only
@for_each_op
def test_meta_gives_gradients_of_the_right_shape(overload):
    for case in CASES[overload] if overload not in SHAPED_BY_DATA else ():
        placed = case.place(case.make(torch.float32), "meta")
        variables = tensors_in([placed[key] for key in variables_of(case.name, placed)])
        leaves = [leaf.requires_grad_() for leaf in variables if is_floating(leaf)]
        result = tensors_in(runner(case)(placed))[0]
        if result.requires_grad:
            result.backward(opsmith.ones_like(result))
            assert all(leaf.grad is None or leaf.grad.shape == leaf.shape for leaf in leaves)
            assert any(leaf.grad is not None for leaf in leaves)


@pytest.mark.parametrize("name", sorted(WITHOUT_GRADIENT.keys() - {"to"}))
def test_an_argument_without_a_gradient_is_an_error(name, device):
    for key in WITHOUT_GRADIENT[name]:
        case = next(case for case in CASES[name] if key in case.row)
        placed = case.place(case.make(torch.float32), device)
        with pytest.raises(RuntimeError, match=f"no gradient for {key}|{key} is a leaf"):
            gradients_of(case.run, placed, [key])


@pytest.mark.parametrize(
    "oracle",
    [o for o in ORACLES if o.info.supports_autograd],
    ids=lambda oracle: oracle.info.full_name,
)
def test_opinfo_samples_give_pytorchs_gradients(oracle, device):
    for call in map(oracle.capture, oracle.samples(torch.float64)):
        entries = overloads_of(call.name)
        if is_random(call) or not any(
            entry.signature.full_name in DIFFERENTIABLE for entry in entries
        ):
            continue
        names = [argument.name for argument in call.op._schema.arguments]
        arguments = map_tensors(ordinary, dict(zip(names, call.args, strict=False)) | call.kwargs)
        variables = variables_of(call.name, arguments)

        def rebuilt(given, call=call):
            given = given | {
                k: given[k].clone() for k in changed_by(call.name) if given.get(k) is not None
            }
            return Call(
                call.op, [*given.values()][: len(call.args)], {k: given[k] for k in call.kwargs}
            )

        try:
            placed = arguments | {
                key: map_tensors(lambda t: to_opsmith(t).to(device), value)
                for key, value in arguments.items()
                if tensors_in(value)
            }
            rebuilt(placed).run_in_opsmith()
        except (UnsupportedTypeError, *REFUSALS):
            continue  # test_opinfo.py holds each refusal to a reason
        variables, expected = torch_gradients(
            lambda a: exact_in_torch(rebuilt(a)), arguments, variables
        )
        actual = gradients_of(lambda a: rebuilt(a).run_in_opsmith(), placed, variables)
        problem = disagreement(call.name, actual, expected, TOLERANCES[torch.float64])
        assert not problem, f"{call}: {problem}"
        TALLY.agreed["gradients"] += bool(expected)


def is_random(call):
    draws = {"dropout": call["train"], "rrelu": call["training"]}
    return draws.get(call.name) or call["dropout_p"]


def exact_in_torch(call):
    if call.name in ("ctc_loss", "hardsigmoid"):
        return EQUIVALENTS[call.name](*call.args)
    return call.run_in_torch()


def ordinary(tensor):
    """Capturing makes some tensors in inference mode, which cannot require grad."""
    return tensor.clone() if tensor.is_inference() else tensor


def changed_by(name):
    return {a.name for e in overloads_of(name) for a in e.signature.arguments if a.mutated}


def runner(case):
    """Runs the op on clones of the arguments that it changes, since a leaf cannot be changed."""

    def run(arguments):
        changed = changed_by(case.name) & arguments.keys()
        return case.run(arguments | {key: arguments[key].clone() for key in changed})

    return run


def moved(arguments, key, ways, step):
    remaining = iter(ways)
    return arguments | {key: map_tensors(lambda t: t + step * next(remaining), arguments[key])}


def torch_gradients(run, arguments, variables):
    """The variables for which PyTorch has a gradient, and those gradients."""
    known, gradients = [], []
    for key in variables:
        try:
            gradients += gradients_of(run, arguments, [key])
        except RuntimeError as error:
            if not re.search(
                "not implemented|with sparse gradients|not differentiable|got None", str(error)
            ):
                raise
        else:
            known.append(key)
    return known, gradients


def check_against_pytorch(case, arguments, placed, *lay_out):
    if case.is_random:
        return
    count = len(case.entry.signature.results)

    def run_in_torch(given):
        # Some of its backward kernels refuse other layouts.
        results = reference(case, map_tensors(torch.Tensor.contiguous, given))
        return results[:count] if changed_by(case.name) else results

    exact = map_values(widen, arguments)
    variables, expected = torch_gradients(run_in_torch, exact, variables_of(case.name, arguments))
    actual = gradients_of(runner(case), placed, variables, *lay_out)
    if arguments.get("dtype") not in (None, *TOLERANCES):
        return
    dtypes = [t.dtype for t in tensors_in(arguments)] + [arguments.get("dtype")]
    tolerance = max(TOLERANCES.get(dtype, 0) for dtype in dtypes)
    if disagreement(case.name, actual, expected, tolerance):
        # Rounding can move an element onto a kink, or make a result overflow.
        rounded = gradients_of(run_in_torch, arguments, variables)
        problem = disagreement(case.name, actual, expected, tolerance, rounded)
        assert not problem, f"{case.overload} of {describe(arguments)}: {problem}"


def disagreement(name, actual, expected, tolerance, alternatives=None):
    """The first element that is close to neither answer, if there is one."""
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert ours.shape == theirs.shape
        finite = theirs[theirs.isfinite()]
        allowed = tolerance * max(finite.abs().max().item() if finite.numel() else 0, 1)
        good = torch.zeros(ours.shape, dtype=torch.bool)
        for answer in (theirs, (alternatives or expected)[index]):
            good |= torch.isclose(ours.double(), answer.to(ours.dtype).double(), 0, allowed, True)
        if name in LEAKS_NAN_IN_PYTORCH:
            good |= theirs.isnan() & ours.isfinite()
        if not good.all():
            at = tuple((~good).nonzero()[0].tolist())
            return f"gradient {index} has {ours[at].item()} at {at}, not {theirs[at].item()}"
    return None
