"""ctc_loss against its definition and PyTorch's, and its errors."""

import math
from itertools import groupby, product

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import opsmith

from .support.exchange import map_tensors, to_opsmith, to_torch
from .support.gradients import gradients_of
from .support.reference import EQUIVALENTS
from .support.rounding import FLOATS, assert_rounds, noise, run
from .support.thread_counts import on_each_thread_count

NONE, MEAN, SUM = range(3)


def problem(log_probs, targets, frames, lengths, **options):
    return {
        "log_probs": log_probs,
        "targets": torch.as_tensor(targets).long(),
        "input_lengths": torch.tensor(frames).long(),
        "target_lengths": torch.tensor(lengths).long(),
        "reduction": NONE,
        **options,
    }


def long_problem(dtype):
    """Its longest target has more states than a block on a GPU has threads."""
    targets = torch.randint(1, 6, (5, 70), generator=torch.Generator().manual_seed(0))
    log_probs = (3 * noise(150, 5, 6)).log_softmax(2).to(dtype)
    return problem(log_probs, targets, [150, 90, 150, 1, 33], [70, 3, 0, 1, 16])


def loss_and_gradient(function, arguments):
    gradient = gradients_of(lambda given: function(**given), arguments, ["log_probs"])[0]
    return to_torch(function(**arguments)), gradient


def ours(arguments, device):
    placed = map_tensors(lambda tensor: tensor.to(device), to_opsmith(arguments))
    return loss_and_gradient(opsmith.ctc_loss, placed)


@pytest.mark.parametrize("target", [[], [2], [1, 2], [2, 2], [1, 2, 1], [1, 1, 1]])
def test_the_loss_and_its_gradient_are_those_of_the_sum_over_all_paths(target, device):
    def by_definition(log_probs, **_):
        paths = [
            path
            for path in product(range(3), repeat=5)
            if [label for label, _ in groupby(path) if label != 0] == target
        ]
        return -log_probs[range(5), 0, torch.tensor(paths)].sum(1).logsumexp(0)[None]

    # These are not normalised, so a gradient that relied on a log_softmax would be wrong.
    arguments = problem(noise(5, 1, 3, dtype=torch.float64), target, [5], [len(target)])
    assert_close(ours(arguments, device), loss_and_gradient(by_definition, arguments))


def test_behind_a_log_softmax_the_gradient_is_pytorchs(device):
    def of_logits(library):
        return lambda log_probs, **rest: library.ctc_loss(log_probs.log_softmax(2), **rest)

    arguments = long_problem(torch.float64) | {"reduction": MEAN}
    placed = map_tensors(lambda tensor: tensor.to(device), to_opsmith(arguments))
    assert_close(
        loss_and_gradient(of_logits(opsmith), placed),
        loss_and_gradient(of_logits(torch), arguments),
    )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("is_padded", [True, False])
def test_long_sequences_are_rounded_once(is_padded, dtype, device):
    arguments = long_problem(dtype)
    exact = arguments | {"log_probs": arguments["log_probs"].double()}
    expected = loss_and_gradient(EQUIVALENTS["ctc_loss"], exact)
    if not is_padded:
        is_label = torch.arange(70) < arguments["target_lengths"][:, None]
        arguments["targets"] = arguments["targets"][is_label].int()
    loss, gradient = ours(arguments, device)
    assert_rounds(loss, expected[0], dtype)
    # In float64, logarithms in the hundreds cost both sides some digits.
    allowed = max(2 * torch.finfo(dtype).eps, 1e-11)
    assert_close(gradient.double(), expected[1], rtol=allowed, atol=allowed)


def test_the_only_path_may_be_far_less_likely_than_a_dead_end():
    log_probs = torch.tensor([0.0, -500.0, -500.0]).repeat(8, 1, 1)
    assert run("ctc_loss", **problem(log_probs, [1, 2] * 4, [8], [8])).item() == 4000


def test_an_impossible_class_has_no_gradient(device):
    arguments = problem(noise(4, 1, 3), [1, 2], [4], [2])
    arguments["log_probs"][1, 0, 1] = -1e4
    expected = ours(arguments, device)
    arguments["log_probs"][1, 0, 1] = -math.inf
    assert_close(ours(arguments, device), expected)
    assert expected[1][1, 0, 1] == 0


def test_a_target_that_does_not_fit_has_an_infinite_loss_unless_it_is_zeroed(device):
    arguments = problem(noise(4, 4, 3), [[1, 1]] * 4, [2, 4, 0, 0], [2, 2, 1, 0])
    loss, gradient = ours(arguments, device)
    assert loss[[0, 2, 3]].tolist() == [math.inf, math.inf, 0]
    assert gradient[:2, 0].isnan().all()
    assert gradient.isnan().sum() == 6
    zeroed = (loss.nan_to_num(posinf=0), gradient.nan_to_num())
    assert_close(ours(arguments | {"zero_infinity": True}, device), zeroed, rtol=0, atol=0)


def test_a_nan_reaches_the_loss_only_from_within_its_length():
    log_probs = noise(6, 2, 3)
    log_probs[3, :, 1] = math.nan
    arguments = problem(log_probs, [[1, 2]] * 2, [6, 3], [2, 2], zero_infinity=True)
    assert run("ctc_loss", **arguments).isnan().tolist() == [True, False]


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_one_sequence_needs_no_batch(reduction):
    arguments = (noise(6, 4), torch.tensor([1, 3, 3]), torch.tensor(6), torch.tensor(3))
    actual = run("ctc_loss", *arguments, reduction=["none", "mean", "sum"].index(reduction))
    assert_close(actual, F.ctc_loss(*arguments, reduction=reduction))


def test_an_empty_batch_has_a_loss():
    arguments = problem(noise(4, 0, 3), [], [], [])
    assert run("ctc_loss", **arguments).shape == (0,)
    assert run("ctc_loss", **arguments | {"reduction": SUM}) == 0
    assert run("ctc_loss", **arguments | {"reduction": MEAN}).isnan()


def test_no_frames_spell_only_the_empty_target(device):
    loss, gradient = ours(problem(noise(0, 2, 3), [1], [0, 0], [0, 1]), device)
    assert (loss.tolist(), gradient.shape) == ([0, math.inf], (0, 2, 3))


def test_targets_may_stay_on_the_cpu(device):
    log_probs, targets = noise(6, 2, 4), torch.tensor([[1, 2, 3], [2, 2, 1]])
    on_device = to_opsmith(log_probs).to(device)
    actual = opsmith.ctc_loss(on_device, to_opsmith(targets), [6, 6], [3, 2])
    assert_close(to_torch(actual), F.ctc_loss(log_probs, targets, [6, 6], [3, 2]))
    assert opsmith.ctc_loss(on_device.to("meta"), targets, [6, 6], [3, 2]).shape == ()


def test_padding_is_never_read_as_a_class():
    arguments = problem(noise(5, 2, 3), [[1, 2], [2, 0]], [5, 5], [2, 1])
    padded_wildly = arguments | {"targets": torch.tensor([[1, 2], [2, -(2**40)]])}
    assert torch.equal(run("ctc_loss", **padded_wildly), run("ctc_loss", **arguments))


@pytest.mark.cpu_only
def test_the_thread_count_changes_no_bit():
    first, *others = on_each_thread_count(ours, long_problem(torch.float32), "cpu")
    for other in others:
        assert_close(other, first, rtol=0, atol=0)


@pytest.mark.parametrize("as_lengths", [torch.tensor, list])
@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"input_lengths": [5, 6]}, ValueError, "input_lengths .* the 5 frames .* but holds 6"),
        ({"input_lengths": [-1, 5]}, ValueError, "input_lengths .* but holds -1"),
        ({"input_lengths": [5]}, ValueError, "input_lengths .* the 2 sequences .* but has 1"),
        ({"target_lengths": [2, 3]}, ValueError, "target_lengths .* the 2 labels .* but holds 3"),
        ({"target_lengths": [-(2**62), 1]}, ValueError, f"target_lengths .* holds {-(2**62)}"),
        ({"targets": [1, 2]}, ValueError, "target_lengths .* the 2 labels .* a total of 3"),
        ({"targets": [1, 2, 1, 2]}, ValueError, "target_lengths .* the 4 labels .* a total of 3"),
        ({"targets": [1], "target_lengths": [-1, 2]}, ValueError, "target_lengths .* holds (-1|2)"),
        ({"targets": [[1, 3], [1, 1]]}, IndexError, r"targets .* \[0, 3\), but holds 3"),
        ({"targets": [1, 2, -1]}, IndexError, r"targets .* \[0, 3\), but holds -1"),
        ({"targets": [[1, 2]]}, ValueError, r"targets .* \[2, 2\], but has \[1, 2\]"),
        ({"targets": [1.0, 2.0, 1.0]}, TypeError, "targets .* but is float32"),
        ({"blank": 3}, ValueError, r"blank .* \[0, 3\), but is 3"),
        ({"reduction": 3}, ValueError, "reduction must be 0"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(change, error, words, as_lengths):
    given = {"targets": [[1, 2], [2, 2]], "input_lengths": [5, 5], "target_lengths": [2, 1]}
    given |= change
    given["targets"] = torch.tensor(given["targets"])
    given |= {key: as_lengths(given[key]) for key in ("input_lengths", "target_lengths")}
    out = torch.ones(())
    with pytest.raises(error, match=f"^ctc_loss: .*{words}"):
        run("ctc_loss", noise(5, 2, 3), **given, out=out)
    assert out == 1
