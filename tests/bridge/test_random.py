"""Bridged ops that draw random numbers."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint


def two_layers(builtin, x):
    hx, params = x.new_zeros(2, *x.shape[1:]), [torch.eye(x.size(2), dtype=x.dtype)] * 4
    return builtin.rnn_tanh(x, hx, params, False, 2, 0.5, True, False, False)[0]


@pytest.fixture(params=["composite", "in place", "dropout in place", "attention", "recurrent"])
def draw(request, kinds, builtin):
    return {
        "composite": kinds.jitter,
        "in place": lambda x: kinds.jitter_(x.clone()),
        "dropout in place": lambda x: builtin.dropout_(x.clone(), 0.5, True),
        "attention": lambda x: builtin.scaled_dot_product_attention(x, x, x, None, 0.5),
        "recurrent": lambda x: two_layers(builtin, x),
    }[request.param]


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_draws_follow_pytorchs_seed(draw, mode):
    x = torch.randn(1, 16, 4, requires_grad=True)
    with mode():
        torch.manual_seed(1)
        first, second = draw(x), draw(x)
        torch.manual_seed(1)
        assert torch.equal(draw(x), first)
    assert not torch.equal(first, second)


def test_compiled_calls_are_not_merged(draw):
    torch.compiler.reset()
    compiled = torch.compile(lambda x: draw(x) - draw(x), fullgraph=True, backend="aot_eager")
    assert compiled(torch.randn(1, 16, 4, requires_grad=True)).any()


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_draws_the_same_again(draw, reentrant):
    x = torch.randn(1, 16, 4, requires_grad=True)

    def loss(x):
        return draw(x).square().sum()

    torch.manual_seed(1)
    expected = loss(x)
    torch.manual_seed(1)
    result = checkpoint(loss, x, use_reentrant=reentrant)
    result.backward()
    assert_close((result, x.grad), (expected, *torch.autograd.grad(expected, x)))


def test_attentions_gradient_has_the_mask_of_its_result(builtin):
    def attend(x):
        torch.manual_seed(1)
        return builtin.scaled_dot_product_attention(x, x, x, None, 0.5)

    x = torch.randn(1, 4, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(attend, x)


def test_a_recurrent_gradient_has_the_mask_of_its_result(builtin):
    def recur(x):
        torch.manual_seed(1)
        return two_layers(builtin, x)

    x = torch.randn(3, 2, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(recur, x)


def test_a_draw_that_pytorch_cannot_see_is_refused(kinds):
    with pytest.raises(RuntimeError, match="hidden_jitter: the op draws random numbers in C"):
        kinds.hidden_jitter(torch.ones(3))
