"""Bridged ops in eager PyTorch: values, memory, registration and errors."""

import doctest
import re
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

import opsmith
from opsmith.torch import _description, _registration

from .libraries import ROOT
from .samples import SAMPLES


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("name", SAMPLES)
def test_an_op_gives_pytorchs_result(kinds, name, mode):
    sample = SAMPLES[name]
    tensors = sample.tensors(torch.float32)
    with mode():
        assert_close(sample.function(kinds)(*tensors), sample.reference(*tensors))


@pytest.mark.parametrize("name", SAMPLES)
def test_meta_gives_the_layout_of_a_real_call(kinds, name):
    sample = SAMPLES[name]
    tensors = sample.tensors()
    real = sample.function(kinds)(*tensors)
    with torch.device("meta"):
        meta = sample.function(kinds)(*(tensor.to("meta") for tensor in tensors))
    assert_close(meta, real, check_device=False, check_stride=True)


def test_a_kernel_reads_pytorchs_own_memory(kinds):
    x = torch.randn(6, 8)[1:, ::2].T
    assert kinds.address(x) == x.data_ptr()


def test_a_result_is_the_memory_that_the_kernel_wrote(kinds):
    result = kinds.own_address(torch.empty(1, dtype=torch.int64))
    assert result.item() == result.data_ptr()


def test_views_share_memory(kinds):
    x = torch.zeros(4, 3, 3)[1:]
    kinds.rows(x)[1].fill_(1)
    kinds.diagonal(x[2]).fill_(2)
    assert x[0, 1].tolist() == [1, 1, 1]
    assert torch.equal(x[2], 2 * torch.eye(3))


def test_a_result_that_is_not_marked_as_a_view_has_memory_of_its_own(kinds):
    x = torch.ones(3)
    kinds.reverse_gradient(x, 1.0).zero_()
    assert x.tolist() == [1, 1, 1]


def test_a_write_lands_in_place_and_raises_the_version(kinds):
    base, count = torch.full((2, 3), 3.0), torch.zeros(())
    total = base[:, 1]
    assert kinds.accumulate_(total, torch.ones(2), count) is total
    assert (base.tolist(), count.item()) == ([[3, 10, 3]] * 2, 1)
    assert min(base._version, count._version) > 0
    assert kinds.store(base, torch.zeros(3)) is None
    assert not base.any()


def test_the_overload_that_fits_is_called(kinds):
    x = torch.ones(1, 2)
    assert kinds.join([x, x]).shape == (2, 2)
    assert kinds.join(x, x).shape == (1, 4)


def test_a_single_value_stands_for_a_list_and_a_dtype_is_obeyed(kinds):
    result = kinds.rms(torch.ones(2, 3), 1, dtype=torch.float64)
    assert (result.shape, result.dtype) == ((2,), torch.float64)
    assert kinds.defaults(torch.ones(2, 3), None, dtype=torch.float16).shape == ()


def test_a_default_that_pytorch_cannot_spell_is_still_the_default(kinds):
    huge = torch.tensor([1e200], dtype=torch.float64)
    assert kinds.scale(huge).item() == torch.inf


def test_a_tensor_that_holds_its_negation_is_resolved(kinds):
    x = torch.ones(3)
    assert kinds.scale(torch._neg_view(x), x).tolist() == [-2, -2, -2]


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_tensor_that_holds_its_negation_can_be_written(kinds, mode):
    with mode():
        x, y = torch._neg_view(torch.ones(2)), torch._neg_view(torch.ones(2))
        assert kinds.scale_(x) is x
        kinds.store(y, torch.full((2,), 3.0))
        assert (x.tolist(), y.tolist()) == ([2, 2], [3, 3])


def test_an_inference_tensor_can_be_changed_only_in_inference_mode(kinds):
    with torch.inference_mode():
        x = torch.ones(2)
    for write in (kinds.scale_, kinds.store):
        with pytest.raises(RuntimeError, match="inference tensor can be changed only in"):
            write(x, torch.zeros(2))
    assert x.tolist() == [1, 1]


def test_factories_ignore_pytorchs_default_dtype(kinds, builtin):
    x = torch.ones(2)
    torch.set_default_dtype(torch.float64)
    try:
        dtypes = kinds.jitter(x).dtype, builtin.ones([2]).dtype, builtin.arange(2).dtype
    finally:
        torch.set_default_dtype(torch.float32)
    assert dtypes == (torch.float32, torch.float32, torch.int64)


def test_random_numbers_follow_pytorchs_seed(kinds):
    def draw():
        torch.manual_seed(1)
        return kinds.noisy(torch.ones(256))

    assert torch.equal(draw(), draw())
    assert set(draw().tolist()) == {0, 2}


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("op", "shapes", "dtype", "error", "message"),
    [
        ("scale", [(2,), (3,)], torch.float32, ValueError, r"scale: cannot broadcast x \[2\] with"),
        ("scale_", [(1,), (3,)], torch.float32, ValueError, "scale_: x must have the result's"),
        ("scale", [(2,)], torch.complex64, (TypeError, ValueError), "dtype|complex"),
        ("attend", [(1, 2), (1, 3)], torch.float32, ValueError, "attend: expected q.shape"),
        ("mlp", [(2, 2)] * 3, torch.int32, TypeError, "mlp: x must be one of float16, "),
        ("mlp", [(2, 2), (2, 3), (2, 2)], torch.float32, ValueError, "(?s)linear: .*in kinds::mlp"),
    ],
)
def test_an_error_names_the_op(kinds, op, shapes, dtype, error, message, device):
    with pytest.raises(error, match=message):
        getattr(kinds, op)(*(torch.ones(shape, dtype=dtype, device=device) for shape in shapes))


def test_registering_again_changes_nothing(kinds, built):
    op, tag = kinds.scale.default, torch.compiler.config.cache_key_tag
    assert opsmith.torch.register(opsmith.load_library(built / "build/kinds/libkinds.so")) is kinds
    assert (torch.ops.kinds.scale.default, torch.compiler.config.cache_key_tag) == (op, tag)
    assert " kinds:" in tag


@pytest.mark.parametrize(("name", "overload"), [("name", ""), ("f", "default"), ("f", "overloads")])
def test_a_name_that_pytorch_keeps_for_itself_registers_nothing(kinds, monkeypatch, name, overload):
    model = _description.ops_of("kinds")["scale"]
    ops = [
        replace(model, schema=SimpleNamespace(library="refused", name=each, overload=suffix))
        for each, suffix in [("fine", ""), (name, overload)]
    ]
    monkeypatch.setattr(_registration, "_with_callees", list)
    with pytest.raises(ValueError, match=f"keeps a part of the name refused::{name}"):
        _registration.register_ops(ops)
    assert not hasattr(torch.ops.refused, "fine")


def test_only_a_library_can_be_registered():
    with pytest.raises(TypeError, match="library must come from load_library or be opsmith"):
        opsmith.torch.register("libdemo.so")


def test_pytorch_is_imported_only_for_the_bridge_and_a_clash_registers_nothing(built):
    program = """
import sys, opsmith
library = opsmith.load_library(sys.argv[1])
assert "torch" not in sys.modules and "libtorch" not in open("/proc/self/maps").read()
sys.modules["torch"] = None  # as if it were not installed
assert not hasattr(opsmith, "torch")
del sys.modules["torch"]
import torch
torch.library.define("gated::feed_forward", "(Tensor x) -> Tensor")
try:
    opsmith.torch.register(library)
except ValueError as error:
    print(error, hasattr(torch.ops.gated, "swiglu"))
"""
    command = [sys.executable, "-c", program, built / "build/gated/libgated.so"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert printed.endswith("already has an op gated::feed_forward; rename one of them False\n")


def test_the_manuals_snippets_print_what_it_shows(built, monkeypatch):
    monkeypatch.chdir(built)
    page = (ROOT / "docs/pytorch-bridge.md").read_text("utf-8")
    (schema,) = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    assert schema == (ROOT / "examples/pytorch/ops.yaml").read_text("utf-8")
    text = re.sub(r"^```.*$", "", page, flags=re.MULTILINE)
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "", "", 0))
    assert results.attempted > 0
    assert results.failed == 0
