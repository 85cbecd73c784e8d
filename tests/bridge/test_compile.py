"""Bridged ops under torch.compile and torch.export."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.testing import assert_close

from ..ops.support.exchange import map_tensors, tensors_in
from .samples import SAMPLES

BATCH_SIZES = range(7, 27)


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def compile_counted(function):
    """Through PyTorch's own tracing of both passes, but without generating code."""
    counter = CompileCounterWithBackend("aot_eager")
    return torch.compile(function, fullgraph=True, backend=counter), counter


def with_gradients(function, tensors):
    results = tensors_in(function(*tensors))
    if not results[0].requires_grad:
        return results
    generator = torch.Generator().manual_seed(0)
    weights = [torch.randn(each.shape, generator=generator).to(each.dtype) for each in results]
    return [*results, *torch.autograd.grad(results, tensors, weights)]


@pytest.mark.parametrize("name", SAMPLES)
def test_opcheck(kinds, name):
    sample = SAMPLES[name]
    # opcheck makes each tensor a leaf, which could not be written if it required grad.
    tensors = sample.tensors(requires_grad=False if sample.op.endswith("_") else None)
    arguments = map_tensors(
        lambda tensor: tensor.detach().requires_grad_(tensor.requires_grad),
        sample.arrange(*tensors),
    )
    torch.library.opcheck(sample.overload(kinds), tuple(arguments), sample.keywords)


@pytest.mark.parametrize("name", [name for name in SAMPLES if SAMPLES[name].is_symbolic])
def test_twenty_batch_sizes_compile_at_most_twice(kinds, name):
    sample = SAMPLES[name]
    compiled, counter = compile_counted(sample.function(kinds))
    for batch in BATCH_SIZES:
        tensors = sample.tensors(batch=batch)
        assert_close(with_gradients(compiled, tensors), with_gradients(sample.reference, tensors))
    assert counter.frame_count <= 2


@pytest.mark.parametrize("name", [name for name in SAMPLES if not SAMPLES[name].is_symbolic])
def test_an_op_without_symbolic_sizes_is_compiled_for_each_size(kinds, name):
    sample = SAMPLES[name]
    compiled, counter = compile_counted(sample.function(kinds))
    for batch in (7, 8, 9, 8):
        tensors = sample.tensors(batch=batch)
        assert_close(with_gradients(compiled, tensors), with_gradients(sample.reference, tensors))
    assert counter.frame_count == 3


def test_built_in_kernels_have_symbolic_sizes(builtin):
    def network(ops, image, filters):
        features = ops.conv2d(image, filters, None, [1, 1], [1, 1])
        features = ops.batch_norm(features, None, None, None, None, True, 0.1, 1e-5, False)
        tokens = ops.layer_norm(ops.flatten(ops.max_pool2d(features, [2, 2]), 2), [4])
        logits = ops.flatten(ops.scaled_dot_product_attention(tokens, tokens, tokens), 1)
        return ops.cross_entropy_loss(logits, ops.argmax(logits, 1), None, 0)

    compiled, counter = compile_counted(lambda *tensors: network(builtin, *tensors))
    for batch in BATCH_SIZES:
        shapes = [(batch, 2, 4, 4), (3, 2, 3, 3)]
        tensors = [torch.randn(each, dtype=torch.float64, requires_grad=True) for each in shapes]
        expected = with_gradients(lambda *each: network(torch.ops.aten, *each), tensors)
        assert_close(with_gradients(compiled, tensors), expected)
    assert counter.frame_count <= 2


def test_inductor_runs_both_passes_and_a_write(kinds, gated):
    def step(x, w_gate, w_up, w_down, last):
        kinds.store(last, x.detach())
        return kinds.rms(gated.feed_forward(x, w_gate, w_up, w_down), [-1])

    compiled = torch.compile(step, fullgraph=True, dynamic=True)
    for batch in (3, 9):
        shapes = [(batch, 4), (6, 4), (6, 4), (5, 6)]
        tensors = [torch.randn(each, requires_grad=True) for each in shapes]
        last = torch.zeros(batch, 4)
        results = with_gradients(lambda *each, last=last: compiled(*each, last), tensors)
        assert torch.equal(last, tensors[0])
        assert_close(results, with_gradients(lambda *each, last=last: step(*each, last), tensors))


def test_compiled_code_follows_autocast(kinds):
    def step(x, w):
        with torch.autocast("cpu", torch.bfloat16):
            return kinds.rms(kinds.mlp(x, w, w)), *kinds.product_and_sum(x, w)

    tensors = [torch.randn(4, 4, requires_grad=True) for _ in range(2)]
    compiled, _ = compile_counted(step)
    assert_close(with_gradients(compiled, tensors), with_gradients(step, tensors))


def test_writes_survive_compilation(kinds):
    def step(total, x, count):
        return kinds.scale_(kinds.accumulate_(total[1:], x, count)) + 1

    total, count = torch.ones(3), torch.zeros(())
    with torch.inference_mode():
        result = compile_counted(step)[0](total, torch.ones(2), count)
    assert (result.tolist(), total.tolist(), count.item()) == ([9, 9], [1, 8, 8], 1)


def test_two_random_calls_are_not_merged(kinds):
    compiled, _ = compile_counted(lambda x: (kinds.noisy(x), kinds.noisy(x)))
    assert not torch.equal(*compiled(torch.ones(256, requires_grad=True)))


def test_a_size_that_depends_on_data_passes_through(kinds):
    def step(x):
        return kinds.tile(kinds.scale(x[x > 0]), 2)

    x = torch.tensor([1.0, -1.0, 2.0])
    assert compile_counted(step)[0](x).tolist() == [[2, 8]] * 2


def test_export_keeps_the_op_and_a_dynamic_batch(gated):
    class Model(torch.nn.Module):
        def forward(self, x):
            return gated.swiglu(x, x)

    batch = {0: torch.export.Dim("batch")}
    program = torch.export.export(Model(), (torch.randn(3, 4),), dynamic_shapes=(batch,))
    assert gated.swiglu.default in [node.target for node in program.graph.nodes]
    x = torch.randn(11, 4)
    assert_close(program.module()(x), torch.nn.functional.silu(x) * x)


def test_a_float_may_come_from_a_size_or_change_between_calls(builtin, kinds):
    def step(x, strength):
        return builtin.var.dim(kinds.reverse_gradient(x, strength), 0)

    compiled, counter = compile_counted(step)
    for batch, strength in [(5, 0.5), (6, 0.5), (7, 0.5), (7, 0.25), (7, 2)]:
        x = torch.randn(batch, 3, requires_grad=True)
        (gradient,) = torch.autograd.grad(compiled(x, strength).sum(), x)
        assert_close(gradient, -strength * torch.autograd.grad(x.var(0).sum(), x)[0])
        assert strength != 0.5 or counter.frame_count <= 2


def test_an_op_that_reads_elements_breaks_the_graph(kinds):
    x = torch.ones(3)
    compiled = torch.compile(lambda x: (x + 1, kinds.address(x)), backend="eager")
    assert compiled(x)[1] == x.data_ptr()
