"""instance_norm and local_response_norm, against PyTorch in float64."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.testing._internal.common_methods_invocations import op_db

import opsmith

from .support.exchange import to_opsmith, to_torch
from .support.thread_counts import on_each_thread_count

FORMATS = (torch.contiguous_format, torch.channels_last)


def randn(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(len(shape)))


def instance_norm(x, mean=None, variance=None, weight=None, bias=None, use_input_stats=True):
    arguments = to_opsmith([x, weight, bias, mean, variance])
    return to_torch(opsmith.instance_norm(*arguments, use_input_stats, 0.25, 1e-5, False))


@pytest.mark.parametrize("memory_format", FORMATS, ids=str)
@pytest.mark.parametrize("shape", [(5, 7, 1, 3), (9, 20, 17, 15), (2, 2, 363, 365)], ids=str)
def test_instance_norm_moves_the_running_statistics_alike_on_any_threads(shape, memory_format):
    x = (randn(*shape) + 3 * randn(*shape[:2], 1, 1)).contiguous(memory_format=memory_format)
    weight, bias, mean, variance = randn(4, shape[1]).abs()

    def run():
        running = torch.stack([mean, variance], 1)  # so that each has gaps
        return instance_norm(x, running[:, 0], running[:, 1], weight, bias), running

    (result, running), *others = on_each_thread_count(run)
    for other in others:
        assert_close(other, (result, running), rtol=0, atol=0)
    exact = [each.double() for each in (x, mean, variance, weight, bias)]
    expected = F.instance_norm(*exact, momentum=0.25).float()
    assert_close(result, expected)
    assert_close(running, torch.stack(exact[1:3], 1).float())
    assert_close(instance_norm(x, None, None, weight, bias), expected)
    assert result.is_contiguous(memory_format=memory_format)


def test_instance_norm_keeps_a_variance_that_float16_could_not_hold():
    x, mean, variance = (randn(2, 3, 50) * 1000).half(), torch.zeros(3), torch.zeros(3)
    assert_close(instance_norm(x, mean, variance), F.instance_norm(x.double()).half())
    assert_close(variance, 0.25 * x.float().var(2).mean(0))


def test_instance_norm_changes_no_statistic_when_it_refuses():
    mean, variance = torch.ones(3), torch.ones(3)
    with pytest.raises(ValueError, match=r"more than one value in each plane.*sizes \[2, 3, 1\]"):
        instance_norm(randn(2, 3, 1), mean, variance)
    with pytest.raises(ValueError, match="running_var must have a place for each element"):
        instance_norm(randn(2, 3, 4), mean, variance[:1].expand(3))
    with pytest.raises(ValueError, match="expected use_input_stats or running_var is not None"):
        instance_norm(randn(2, 3, 4), mean, use_input_stats=False)
    with pytest.raises(ValueError, match="expected use_input_stats or running_mean is not None"):
        instance_norm(randn(2, 3, 4), None, variance, use_input_stats=False)
    assert mean.tolist() == variance.tolist() == [1] * 3


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
def test_local_response_norm_passes_its_opinfo_samples(dtype):
    (info,) = (each for each in op_db if each.name == "nn.functional.local_response_norm")
    for sample in info.sample_inputs("cpu", dtype):
        result = opsmith.local_response_norm(sample.input, *sample.args, **sample.kwargs)
        expected = info.op(sample.input.double(), *sample.args, **sample.kwargs)
        assert_close(to_torch(result), expected.to(dtype))


@pytest.mark.parametrize("memory_format", FORMATS, ids=str)
@pytest.mark.parametrize("size", [1, 2, 5, 40])
def test_local_response_norm_takes_any_window_and_squares_beyond_float16(size, memory_format):
    x = (randn(2, 17, 9, 11) * 3000).half().contiguous(memory_format=memory_format)
    result = to_torch(opsmith.local_response_norm(x, size, beta=0.5))
    assert_close(result, F.local_response_norm(x.double().contiguous(), size, beta=0.5).half())
    assert result.is_contiguous(memory_format=memory_format)


def test_local_response_norm_needs_planes_and_a_window():
    with pytest.raises(ValueError, match=r"expected input\.ndim >= 3, but input\.ndim is 2"):
        opsmith.local_response_norm(randn(2, 3), 1)
    with pytest.raises(ValueError, match="expected size > 0, but size is 0"):
        opsmith.local_response_norm(randn(2, 3, 4), 0)
