"""`opsmith test --cuda` holds the CUDA kernels to the CPU's, here on the shim."""

from pathlib import Path

import pytest

from .reports import failures, gaps, passed, repeat
from .running import ROOT, run

pytestmark = [pytest.mark.needs_cuda, pytest.mark.shim_only]

FAULTS = {
    "other_values": "the result differs from that on cpu",
    "ignores_strides": "differs from that for contiguous arguments",
    "writes_past_the_end": "wrote 1 element past the end of the result",
    "other_gradient": "the gradient of x differs from that on cpu",
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    command = ("opsmith", "test", "ops.yaml", "kernels.cu", "--cuda")
    settings = {"CXXFLAGS": "-O0", "NVCC": str(ROOT / "tests/cuda/shim/nvcc.py")}
    output, folder = tmp_path_factory.mktemp("out"), Path(__file__).with_name("planted_cuda")
    return run(*command, "-o", output, status=1, cwd=folder, **settings).stdout


def test_kernels_that_agree_pass(report):
    assert {"devices", "gradient"} <= passed(report, "twice")


def test_an_op_with_no_cpu_kernel_is_checked_on_cuda(report):
    assert {"memory", "reference", "layouts", "out"} <= passed(report, "only_on_cuda")


def test_a_part_with_no_cuda_kernel_is_a_gap(report):
    assert "no kernel for cuda" in gaps(report, "calls_only_on_cpu")["devices"]
    assert "devices" not in passed(report, "calls_only_on_cpu") | passed(report, "only_on_cpu")


@pytest.mark.parametrize("op", FAULTS)
def test_a_fault_on_cuda_is_found_and_its_program_repeats_it(op, report, tmp_path):
    found = failures(report, op)
    assert [*found] == ["devices"]
    assert FAULTS[op] in found["devices"].message
    assert FAULTS[op] in repeat(found["devices"], tmp_path).stderr.splitlines()[-1]
