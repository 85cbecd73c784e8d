"""A short run of each kind of round, and proof that the comparison can fail."""

import os
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from opsmith._codegen import load_library

import opsmith

from .calls import WrongResultError, try_calls
from .entries import Entry
from .oracle import Oracle
from .rounds import BUILTINS, check_syntax, compile_round, run_round
from .signatures import Argument

SCALE = 5 if os.environ.get("OPSMITH_FULL_SWEEPS") == "1" else 1


def test_random_ops_compute_what_numpy_does(tmp_path):
    tally = run_round(0, tmp_path, 12 * SCALE)
    assert tally["calls compared"] > 200
    assert tally["elements compared"] > 5 * tally["elements left open"]


def test_random_ops_that_are_accepted_compile(tmp_path):
    tally = compile_round(1, tmp_path, 120 * SCALE)
    assert tally["ops compiled"] > 50


def test_the_regressions_compile(tmp_path):
    check_syntax(load_library(Path(__file__).with_name("regressions.yaml"), BUILTINS), tmp_path)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [("tanh(self) * 1.0001", "but got"), ("tanh(self) > 0", "expected bool")],
)
def test_an_op_that_is_not_its_formula_is_found(wrong, message):
    keys = {"pointwise": "tanh(self)", "dtypes": ["float32"]}
    entry = Entry("tanh", "pointwise", False, [Argument("self", "Tensor")], keys=keys)
    assert try_calls(Random(0), opsmith, Oracle([]), entry, 5)["calls compared"] == 5
    planted = replace(entry, keys=keys | {"pointwise": wrong})
    with pytest.raises(WrongResultError, match=message):
        try_calls(Random(0), opsmith, Oracle([]), planted, 5)
