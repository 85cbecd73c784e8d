"""Our ops on the samples and error inputs of PyTorch's OpInfo database; see docs/pytorch.md."""

from pathlib import Path

import pytest
import torch

import opsmith

from .support.capture import Call
from .support.compare import assert_agrees, assert_same_kind, widen
from .support.differences import DIFFERENCES, PYTHON_ONLY_CHECKS
from .support.exchange import REFUSALS, UnsupportedTypeError, tensors_in, to_opsmith, to_torch
from .support.opinfos import ORACLES
from .support.reference import EQUIVALENTS
from .support.schema import NAMES, mutates, overloads_of
from .support.tally import TALLY

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch's, about its own samples


UNPREDICTABLE = {"empty", "empty_like", "rand", "randn", "randint"}
FAILURES_SHOWN = 8


def for_each(oracles):
    return pytest.mark.parametrize("oracle", oracles, ids=lambda oracle: oracle.info.full_name)


@for_each(ORACLES)
def test_samples_give_pytorchs_results(oracle):
    samples = (sample for dtype in oracle.dtypes for sample in oracle.samples(dtype))
    check_all(oracle, "samples", map(oracle.capture, samples))


@for_each([oracle for oracle in ORACLES if oracle.info.error_inputs_func])
def test_error_inputs_are_refused(oracle):
    calls = []
    for sample in oracle.error_samples():
        call = outcome(oracle.capture, sample, catching=Exception)
        if isinstance(call, Call):
            calls.append(call)
        else:
            check_python_error(min(oracle.names), sample)
    check_all(oracle, "error inputs", calls)


def test_every_op_is_checked_by_an_opinfo_or_against_its_equivalent():
    by_opinfo = {name for oracle in ORACLES for name in oracle.names}
    by_equivalent = {overload.partition(".")[0] for overload in EQUIVALENTS}
    # ATen has these, and test_backends.py compares with them.
    without_opinfo = {"col2im", "conv_tbc", "convolution", "copy_", "detach", "rand"}
    without_opinfo |= {"gru", "lstm", "rnn_relu", "rnn_tanh"}
    assert NAMES - by_opinfo - by_equivalent == without_opinfo


def test_the_manual_lists_every_difference_that_excuses_a_sample():
    manual = (Path(__file__).parents[2] / "docs/pytorch.md").read_text()
    names = [PYTHON_ONLY_CHECKS, *(difference.name for difference in DIFFERENCES)]
    assert [name for name in names if f"| {name} |" not in manual] == []


def check_python_error(name, sample):
    """PyTorch's Python layer has refused the sample, so our op gets the Python arguments."""
    args, kwargs = [sample.input, *sample.args], sample.kwargs
    try:
        getattr(opsmith, name)(*to_opsmith(args), **to_opsmith(kwargs))
    except REFUSALS:
        TALLY.agreed["error inputs"] += 1
    else:
        getattr(torch.ops.aten, name)(*args, **kwargs)  # the op behind the wrapper must take it too
        TALLY.skipped[PYTHON_ONLY_CHECKS][name] += 1


def check_all(oracle, kind, calls):
    TALLY.opinfos.add(oracle.info.full_name)
    tolerances, failures = oracle.tolerances, []
    for call in calls:
        try:
            assert call is not None, "the sample reaches none of our ops"
            reason = check(call, tolerances)
        except AssertionError as failure:
            failures.append(f"{call}\n    {str(failure).splitlines()[0]}")
            continue
        if reason:
            TALLY.skipped[reason][call.name] += 1
        else:
            TALLY.agreed[kind] += 1
            TALLY.ops.add(call.name)
    if failures:
        shown = failures[:: -(-len(failures) // FAILURES_SHOWN)]
        pytest.fail("\n".join([f"{len(failures)} {kind} fail, such as", *shown]), pytrace=False)


def check(call, tolerances):
    """Returns None if both libraries agree on `call`, or else the reason that they need not."""
    theirs = outcome(run_in_torch, call, catching=Exception)
    try:
        ours = outcome(run_in_opsmith, call, catching=REFUSALS)
    except UnsupportedTypeError as error:
        return f"a type that we lack, {error}"
    try:
        compare(call, theirs, ours, tolerances)
    except AssertionError:
        if isinstance(ours, TypeError) and lacks_dtype(call):
            return "a dtype that the op lacks"
        for difference in DIFFERENCES:
            if difference.explains(call, theirs, ours):
                return difference.name
        raise
    return None


def compare(call, theirs, ours, tolerances):
    if isinstance(theirs, Exception):
        assert isinstance(ours, Exception), f"we accept it, but PyTorch says: {theirs}"
        assert str(ours).startswith(call.name), f"our error does not name the op: {ours}"
        return
    assert not isinstance(ours, Exception), f"PyTorch accepts it, but we say: {ours!r}"
    if is_unpredictable(call):
        assert_same_kind(ours, theirs)
    elif call.name in ("topk", "sort") and not call["stable"]:
        compare_unstable(call, theirs, ours)
    else:
        assert_agrees(ours, theirs, lambda: run_in_torch(call.map(widen)), tolerances)


def compare_unstable(call, theirs, ours):
    """Equal elements may come in any order, and so may all those of a topk that is not `sorted`."""
    assert_same_kind(ours, theirs)
    (values, indices), dim = ours, call["dim"]
    assert torch.equal(call["self"].gather(dim, indices), values), "an index is not its value's"
    assert indices.ndim == 0 or indices.sort(dim).values.diff(dim=dim).all(), "an index is repeated"
    if call["sorted"] is False:
        values, theirs = values.sort(dim).values, theirs[0].sort(dim)
    assert torch.equal(values, theirs[0]), "the values differ"


def is_unpredictable(call):
    drops = call["p"] if call.name == "dropout" and call["train"] else call["dropout_p"]
    draws_slopes = call.name == "rrelu" and call["training"]
    return call.name in UNPREDICTABLE or draws_slopes or 0 < (drops or 0) < 1


def lacks_dtype(call):
    declared = {dtype for entry in overloads_of(call.name) for dtype in entry.dtypes}
    dtype = call["dtype"] or next((tensor.dtype for tensor in tensors_in(call.args)), torch.float32)
    return str(dtype).removeprefix("torch.") not in declared


def run_in_torch(call):
    return with_changed_arguments(call, Call.run_in_torch)


def run_in_opsmith(call):
    return to_torch(with_changed_arguments(call, Call.run_in_opsmith))


def with_changed_arguments(call, run):
    """The results, and for an op that changes its arguments also what becomes of their copies."""
    if not any(map(mutates, overloads_of(call.name))):
        return run(call)
    call = call.map(lambda value: value.clone() if isinstance(value, torch.Tensor) else value)
    return tensors_in([run(call), call.args])


def outcome(function, argument, catching):
    try:
        return function(argument)
    except catching as error:
        return error
