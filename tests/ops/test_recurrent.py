"""Recurrent layers against torch.nn's modules in float64, and their errors."""

import math
from dataclasses import dataclass

import pytest
import torch
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence
from torch.testing import assert_close

import opsmith

from .support.exchange import map_tensors, tensors_in, to_opsmith, to_torch
from .support.gradients import gradients_of
from .support.rounding import FLOATS, assert_rounds, noise, run
from .support.thread_counts import on_each_thread_count

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # oneDNN lacks projections

NAMES = ["lstm", "gru", "rnn_tanh", "rnn_relu"]


@dataclass
class Network:
    """A module, and tensors for it that are exact in `dtype`. `lengths` packs the sequences."""

    name: str
    module: torch.nn.RNNBase
    tensors: dict
    batch_sizes: torch.Tensor | None

    @classmethod
    def make(cls, name, steps, batch, units, dtype=torch.float64, lengths=None, **options):
        torch.manual_seed(0)
        if name.startswith("rnn"):
            module = torch.nn.RNN(7, units, nonlinearity=name[4:], **options)
        else:
            module = getattr(torch.nn, name.upper())(7, units, **options)
        count = module.num_layers * (1 + module.bidirectional)
        hidden = noise(count, batch, module.proj_size or units, dtype=dtype, seed=1)
        memory = noise(count, batch, units, dtype=dtype, seed=2)
        x = noise(*((batch, steps) if module.batch_first else (steps, batch)), 7, dtype=dtype)
        x, batch_sizes = pack_padded_sequence(x, lengths)[:2] if lengths else (x, None)
        params = [param.detach().to(dtype) for param in module.parameters()]
        hx = [hidden, memory] if name == "lstm" else hidden
        return cls(name, module, {"x": x, "hx": hx, "params": params}, batch_sizes)

    def exact_tensors(self):
        return map_tensors(torch.Tensor.double, self.tensors)

    def placed(self, device):
        return map_tensors(lambda tensor: tensor.to(device), to_opsmith(self.tensors))

    def theirs(self, tensors):
        x, module = tensors["x"], self.module
        params = dict(zip(dict(module.named_parameters()), tensors["params"], strict=True))
        if self.batch_sizes is not None:
            x = PackedSequence(x, self.batch_sizes)
        output, states = torch.func.functional_call(module, params, (x, tensors["hx"]))
        return tensors_in([output if self.batch_sizes is None else output.data, states])

    def ours(self, tensors):
        x, module, op = tensors["x"], self.module, getattr(opsmith, self.name)
        shared = (tensors["hx"], tensors["params"], module.bias, module.num_layers)
        shared += (module.dropout, module.training, module.bidirectional)
        if self.batch_sizes is None:
            return op(x, *shared, module.batch_first)
        return op(x, self.batch_sizes, *shared)

    def results_and_gradients(self, device):
        placed = self.placed(device)
        return to_torch(self.ours(placed)) + gradients_of(self.ours, placed, list(placed))

    def check(self, device):
        exact = self.exact_tensors()
        expected = self.theirs(exact) + gradients_of(self.theirs, exact, list(exact))
        dtype = self.tensors["x"].dtype
        for ours, theirs in zip(self.results_and_gradients(device), expected, strict=True):
            assert ours.dtype == dtype
            allowed = 64 * torch.finfo(dtype).eps * theirs.abs().max().item()
            assert_close(ours.double(), theirs, rtol=0, atol=allowed)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("steps", "batch", "units"),
    [
        pytest.param(9, 1, 37, id="dots"),
        pytest.param(2, 7, 16, id="too few rows to pack"),
        pytest.param(6, 3, 72, id="whole vectors"),
        pytest.param(3, 11, 45, id="a ragged panel"),
        pytest.param(2, 101, 3, id="blocks of rows"),
    ],
)
@pytest.mark.parametrize("name", NAMES)
def test_each_kind_of_product_gives_the_modules_results(name, steps, batch, units, dtype, device):
    Network.make(name, steps, batch, units, dtype).check(device)


def test_a_deep_product_is_taken_in_slices(device):
    Network.make("rnn_tanh", 3, 6, 531, torch.float32).check(device)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("layout", [{}, {"batch_first": True}, {"lengths": [7, 7, 4, 3, 3, 1]}])
@pytest.mark.parametrize(("name", "proj_size"), [*((name, 0) for name in NAMES), ("lstm", 5)])
def test_layers_in_both_directions_give_the_modules_results(name, proj_size, layout, bias, device):
    options = {"num_layers": 3, "bidirectional": True, "bias": bias, **layout}
    options |= {"proj_size": proj_size} if proj_size else {}
    Network.make(name, 7, 6, 9, **options).check(device)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", NAMES)
def test_the_states_are_rounded_only_at_the_end(name, dtype):
    network = Network.make(name, 40, 2, 10, dtype, num_layers=2)
    exact = network.theirs(network.exact_tensors())
    for ours, theirs in zip(to_torch(network.ours(network.tensors)), exact, strict=True):
        assert_rounds(ours, theirs, dtype)


@pytest.mark.cpu_only
@pytest.mark.parametrize(("batch", "units"), [(1, 230), (9, 130), (301, 24)])
@pytest.mark.parametrize(("name", "options"), [("lstm", {"proj_size": 20}), ("gru", {})])
def test_the_thread_count_changes_no_bit(name, options, batch, units):
    network = Network.make(name, 3, batch, units, torch.float32, **options)
    first, *others = on_each_thread_count(network.results_and_gradients, "cpu")
    for other in others:
        assert_close(other, first, rtol=0, atol=0)


def test_dropout_falls_between_the_layers_and_only_in_training(device):
    network = Network.make("gru", 5, 3, 8, num_layers=2, dropout=0.5)

    def by_hand(tensors):
        x, hx, params = tensors.values()
        options = (True, 1, 0.5, True, False, False)
        between, first = opsmith.gru(x, hx[:1], params[:4], *options)
        output, second = opsmith.gru(
            opsmith.dropout(between, 0.5, True), hx[1:], params[4:], *options
        )
        return output, opsmith.cat([first, second])

    def seeded(function):
        placed = network.placed(device)
        opsmith.manual_seed(3)
        return to_torch(function(placed)) + gradients_of(function, placed, list(placed))

    assert_close(seeded(network.ours), seeded(by_hand))
    network.module.eval()
    network.check(device)


@pytest.mark.parametrize("name", NAMES)
def test_a_nan_spoils_only_the_rest_of_its_sequence(name):
    network = Network.make(name, 6, 4, 9, torch.float32)
    network.tensors["x"][2, 1, 0] = math.nan
    spoiled = torch.zeros(6, 4, 9, dtype=torch.bool)
    spoiled[2:, 1] = True
    assert torch.equal(to_torch(network.ours(network.tensors)[0]).isnan(), spoiled)


@pytest.mark.parametrize("name", NAMES)
def test_no_steps_leave_the_states_as_they_were(name, device):
    network = Network.make(name, 0, 3, 4)
    output, *states = to_torch(network.ours(network.placed(device)))
    assert output.shape == (0, 3, 4)
    assert_close(states, tensors_in(network.tensors["hx"]), rtol=0, atol=0)


@pytest.mark.parametrize(("batch", "width", "units"), [(0, 4, 4), (3, 0, 0), (3, 0, 4), (3, 4, 0)])
def test_any_size_may_be_zero(batch, width, units, device):
    params = [noise(4 * units, 2), noise(4 * units, width), noise(width, units)]
    tensors = {
        "input": noise(6, batch, 2),
        "hx": [noise(1, batch, width), noise(1, batch, units)],
        "params": params[: 2 + (width != units)],
    }

    def lstm(given):
        return opsmith.lstm(*given.values(), False, 1, 0.0, False, False, False)

    placed = map_tensors(lambda tensor: tensor.to(device), to_opsmith(tensors))
    output, hidden, memory = to_torch(lstm(placed))
    assert torch.equal(output, torch.zeros(6, batch, width))
    assert torch.equal(hidden, output[-1:])
    assert memory.isfinite().all()
    assert all(each.isfinite().all() for each in gradients_of(lstm, placed, list(placed)))


def lstm_arguments():
    return {
        "hx": [noise(1, 3, 4), noise(1, 3, 4)],
        "params": [noise(16, 7), noise(16, 4), noise(16), noise(16)],
        "has_biases": True,
        "num_layers": 1,
        "dropout": 0.0,
        "train": False,
        "bidirectional": False,
    }


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"input": noise(5, 7)}, ValueError, "input must be 3-d"),
        ({"input": noise(5, 3, 7).int()}, TypeError, "input must be .*, but is int32"),
        ({"input": noise(5, 2, 7)}, ValueError, r"hx\[0\] must .*\[1, 2, 4\], but .*\[1, 3, 4\]"),
        ({"input": noise(5, 3, 6)}, ValueError, r"params\[0\] must .*\[16, 6\], but .*\[16, 7\]"),
        ({"hx": [noise(1, 3, 4)]}, ValueError, "hx must hold 2 tensors, .* but holds 1"),
        ({"hx": [noise(1, 3, 4), noise(3, 4)]}, ValueError, r"hx\[1\] must be 3-d"),
        ({"hx": [noise(1, 3, 4).half()] * 2}, TypeError, r"hx\[0\] must be float32 like input"),
        ({"has_biases": False}, ValueError, "params must hold 2 tensors, .* but holds 4"),
        ({"bidirectional": True}, ValueError, r"hx\[0\] must .*\[2, 3, 4\]"),
        ({"num_layers": 0}, ValueError, "num_layers must be positive, but is 0"),
        ({"num_layers": 2**62, "bidirectional": True}, ValueError, "overflow"),
        ({"dropout": 1.5}, ValueError, "expected 0 <= dropout <= 1, but dropout is 1.5"),
    ],
)
def test_bad_arguments_are_refused(change, error, words):
    arguments = lstm_arguments() | {"input": noise(5, 3, 7), "batch_first": False}
    with pytest.raises(error, match=f"^lstm: .*{words}"):
        run("lstm", **arguments | change)


@pytest.mark.cpu_only
def test_a_parameter_on_another_device_is_named():
    arguments = to_opsmith(lstm_arguments())
    arguments["params"][2] = arguments["params"][2].to("meta")
    with pytest.raises(ValueError, match=r"params\[2\] must be on cpu like input, but is on meta"):
        opsmith.lstm(noise(5, 3, 7), **arguments, batch_first=False)


@pytest.mark.parametrize(
    ("sizes", "words"),
    [
        ([3, 2, 2], "add up to the 6 rows of data, but holds a total of 7"),
        ([3, 2], "add up to the 6 rows of data, but holds a total of 5"),
        ([], "add up to the 6 rows of data, but holds a total of 0"),
        ([2, 2, 2], "start with the 3 sequences of hx, but holds 2"),
        ([3, 1, 2], "not grow or be negative, but holds 2 after 1"),
        ([3, 3, 3, -3], "not grow or be negative, but holds -3 after 3"),
    ],
)
def test_bad_batch_sizes_are_refused_before_anything_is_written(sizes, words):
    out = [torch.ones(6, 4), torch.ones(1, 3, 4), torch.ones(1, 3, 4)]
    with pytest.raises(ValueError, match=f"^lstm: batch_sizes must {words}"):
        run("lstm", noise(6, 7), torch.tensor(sizes).long(), **lstm_arguments(), out=out)
    assert all((each == 1).all() for each in out)
