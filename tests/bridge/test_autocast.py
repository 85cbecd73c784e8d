"""Under torch.autocast an op does what it does in a region of opsmith's own."""

import pytest
import torch
from torch.testing import assert_close

import opsmith

from ..ops.support.exchange import DTYPES, tensors_in, to_opsmith, to_torch

HALF, BRAIN, SINGLE, DOUBLE = torch.float16, torch.bfloat16, torch.float32, torch.float64
LOW = "the region's"

# The op, its arguments with a dtype for each tensor, and the dtypes of its results.
CALLS = [
    ("mlp", [SINGLE, SINGLE, HALF], [LOW]),
    ("mlp", [DOUBLE, DOUBLE, DOUBLE], [DOUBLE]),
    ("tile", [BRAIN, 2], [SINGLE]),
    ("scale", [HALF, BRAIN], [SINGLE]),
    ("scale", [HALF], [HALF]),
    ("scale_", [HALF, SINGLE], [HALF]),
    ("join", [[HALF, SINGLE]], [SINGLE]),
    ("rms", [BRAIN], [SINGLE]),
    ("rms", [DOUBLE], [DOUBLE]),
    ("length", [HALF], [SINGLE]),
    ("attend", [SINGLE, SINGLE], [SINGLE, LOW]),
    ("product_and_sum", [SINGLE, SINGLE], [LOW, SINGLE]),
    ("reverse_gradient", [BRAIN, 1.0], [BRAIN]),
]


def make(description):
    if isinstance(description, list):
        return [make(each) for each in description]
    is_dtype = isinstance(description, torch.dtype)
    return torch.randn(4, 4, dtype=description) if is_dtype else description


@pytest.mark.parametrize("low", [HALF, BRAIN])
@pytest.mark.parametrize(("name", "arguments", "dtypes"), CALLS)
def test_an_op_follows_its_policy(kinds, built, name, arguments, dtypes, low):
    with torch.autocast("cpu", low):
        results = tensors_in(getattr(kinds, name)(*make(arguments)))
    assert [each.dtype for each in results] == [low if d == LOW else d for d in dtypes]

    torch.manual_seed(0)
    library = opsmith.load_library(built / "build/kinds/libkinds.so")
    with opsmith.autocast(DTYPES[low]):
        expected = to_torch(tensors_in(getattr(library, name)(*to_opsmith(make(arguments)))))
    assert_close(results, expected, rtol=0, atol=0)


def test_a_given_dtype_is_kept(kinds):
    with torch.autocast("cpu", BRAIN):
        assert kinds.rms(make(BRAIN), dtype=HALF).dtype == HALF


@pytest.mark.parametrize("name", ["fragile", "fragile_"])
def test_a_banned_op_names_the_safe_one(kinds, name):
    message = f"{name}: this op is banned under autocast; use scale instead"
    with torch.autocast("cpu", BRAIN), pytest.raises(RuntimeError, match=message):
        getattr(kinds, name)(make(SINGLE))


def test_a_region_of_opsmiths_does_not_reach_a_bridged_op(builtin):
    with opsmith.autocast(opsmith.bfloat16):
        assert builtin.mm(make(SINGLE), make(SINGLE)).dtype == SINGLE


@pytest.mark.parametrize(("name", "count"), [("mlp", 3), ("product_and_sum", 2)])
def test_float32_weights_get_the_gradients_that_opsmith_gives(kinds, built, name, count):
    tensors = [make(SINGLE).requires_grad_() for _ in range(count)]
    with torch.autocast("cpu", BRAIN):
        tensors_in(getattr(kinds, name)(*tensors))[0].float().sum().backward()

    library = opsmith.load_library(built / "build/kinds/libkinds.so")
    ours = [opsmith.tensor(each.detach(), requires_grad=True) for each in tensors]
    with opsmith.autocast(opsmith.bfloat16):
        tensors_in(getattr(library, name)(*ours))[0].sum().backward()
    assert_close([each.grad for each in tensors], to_torch([e.grad for e in ours]), rtol=0, atol=0)
