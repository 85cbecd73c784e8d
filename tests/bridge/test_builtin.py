"""On the shared table of cases, each built-in overload gives the same through PyTorch."""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.testing import assert_close

import opsmith

from ..ops.support.cases import CASES
from ..ops.support.exchange import map_tensors, tensors_in, to_torch
from ..ops.support.schema import OVERLOADS, SHAPED_BY_DATA

WITHOUT_NAMES = [
    overload
    for overload, entry in OVERLOADS.items()
    if all(argument.type.base != "Dimname" for argument in entry.signature.arguments)
]


def bridged(builtin, case):
    return getattr(getattr(builtin, case.name), case.entry.signature.overload or "default")


def listed(result):
    return list(result) if isinstance(result, list | tuple) else [result]


def layouts(result):
    """The strides of dimensions of size 0 and 1 mean nothing."""
    return [
        (t.dtype, t.shape, [s for n, s in zip(t.shape, t.stride(), strict=True) if n > 1])
        for t in tensors_in(result)
        if t.numel() > 0
    ]


@pytest.mark.parametrize("overload", WITHOUT_NAMES)
def test_values_and_fake_layouts(builtin, overload):
    for case in CASES[overload]:
        op, arguments = bridged(builtin, case), case.make(case.usual_dtype)
        expected = to_torch(listed(case.run(case.place(arguments))))
        result = listed(op(**arguments))
        if case.is_random or case.is_uninitialized:
            assert layouts(result) == layouts(expected)
        else:
            assert_close(result, expected, rtol=0, atol=0, equal_nan=True)
        if overload not in SHAPED_BY_DATA and tensors_in(result):
            with FakeTensorMode() as mode:
                assert layouts(op(**map_tensors(mode.from_tensor, arguments))) == layouts(result)


DIFFERENTIABLE = {
    ".".join(filter(None, (s.name, s.overload))) for s in opsmith.schemas() if s.differentiable
}


@pytest.mark.parametrize("overload", [each for each in WITHOUT_NAMES if each in DIFFERENTIABLE])
def test_gradients(builtin, overload):
    for case in (each for each in CASES[overload] if not each.is_random):
        theirs = case.make(torch.float64 if torch.float64 in case.dtypes else case.usual_dtype)
        ours = case.place(theirs)
        written = {each.name for each in case.entry.signature.arguments if each.mutated}
        first = next((n for n in theirs if tensors_in(theirs[n]) and n not in written), None)
        if first is None or not tensors_in(theirs[first])[0].is_floating_point():
            continue
        leaves = [tensors_in(each[first])[0].requires_grad_() for each in (theirs, ours)]
        results = tensors_in(bridged(builtin, case)(**theirs))[0], tensors_in(case.run(ours))[0]
        assert results[0].requires_grad == results[1].requires_grad
        if results[0].requires_grad:
            weights = torch.randn_like(results[0])
            results[0].backward(weights)
            results[1].backward(opsmith.from_dlpack(weights))
            assert_close(leaves[0].grad, to_torch(leaves[1].grad), equal_nan=True)
