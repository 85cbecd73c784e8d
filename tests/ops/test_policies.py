"""The signatures of policies.tsv have their policies, and give the right results in a region."""

from itertools import cycle, product
from pathlib import Path

import pytest
import torch

import opsmith

from .support.cases import CASES
from .support.compare import assert_agrees, widen
from .support.exchange import DTYPES, map_values, tensors_in, to_torch
from .support.policies import ELIGIBLE, cast_by_hand
from .support.reference import reference, reference_in_any_dtype

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch's deprecations

LINES = Path(__file__).with_name("policies.tsv").read_text().splitlines()
ROWS = [line.split("\t") for line in LINES if not line.startswith("#")]
POLICIES = {signature.partition("(")[0]: policy for policy, signature in ROWS}
SCHEMAS = {schema.signature: schema for schema in opsmith.schemas()}
LOW_TYPES = (torch.float16, torch.bfloat16)
# The dtypes that a call's tensors take in turn.
MIXES = [[dtype] for dtype in (*ELIGIBLE, torch.float64)] + [list(ELIGIBLE), list(LOW_TYPES)]


def test_there_are_101_signatures():
    assert len(POLICIES) == len(ROWS) == 101


def test_each_signature_exists_with_its_policy():
    found = {text: SCHEMAS[text].autocast for _, text in ROWS if text in SCHEMAS}
    assert found == {text: policy for policy, text in ROWS}


@pytest.mark.parametrize(
    "overload", [name for name in POLICIES if POLICIES[name] == "append_dtype"]
)
def test_an_op_that_appends_a_dtype_has_an_overload_that_takes_one(overload):
    def argument_names(signature):
        return [argument.name for argument in signature.arguments]

    original = CASES[overload][0].entry.signature
    siblings = [cases[0].entry.signature for cases in CASES.values()]
    assert any(
        sibling.name == original.name
        and argument_names(sibling) == [*argument_names(original), "dtype"]
        and sibling.text.endswith("*, ScalarType dtype) -> Tensor")
        for sibling in siblings
    )


@pytest.mark.parametrize("overload", POLICIES)
def test_results_in_a_region_have_the_policys_dtype_and_pytorchs_values(overload):
    policy, cases = POLICIES[overload], CASES[overload]
    for case, low, mix in product((cases[0], cases[-1]), LOW_TYPES, MIXES):
        arguments = case.make(cycle(mix).__next__)
        with opsmith.autocast(DTYPES[low]):
            actual = to_torch(case.run(case.place(arguments)))
        try:
            for result in tensors_in(actual):
                assert result.dtype == result_dtype(policy, low, arguments)
            check_values(case, actual, cast_by_hand(case, policy, low, arguments))
        except AssertionError as error:
            error.add_note(f"{case} on {mix} in a {low} region")
            raise


def result_dtype(policy, low, arguments):
    given = {tensor.dtype for tensor in tensors_in(arguments) if tensor.is_floating_point()}
    if arguments.get("dtype"):
        return arguments["dtype"]
    if given == {torch.float64} or (policy == "promote" and len(given) == 1):
        return given.pop()
    return low if policy == "fp16" else torch.float32


def check_values(case, actual, cast):
    expected = reference_in_any_dtype(case, cast)
    assert_agrees(actual, expected, lambda: reference(case, map_values(widen, cast)))
