"""The 8-bit ops by ONNX's reference evaluator, with our arguments and PyTorch's tensors."""

import numpy as np
import torch
import torch.nn.functional as F
from onnx import helper
from onnx.reference import ReferenceEvaluator

_OPSET = 21


def evaluate(op, *inputs, **attributes):
    """Runs one node. An input may be None if no later one is given."""
    arrays = {f"x{i}": each.numpy() for i, each in enumerate(inputs) if each is not None}
    node = helper.make_node(op, list(arrays), ["y"], **attributes)
    (result,) = ReferenceEvaluator(node, opsets={"": _OPSET}).run(None, arrays)
    return torch.from_numpy(np.array(result))


def quantize(input, scale, zero_point=None, axis=1):
    if input.numel() == 0:  # which the evaluator cannot reshape
        return input.to(torch.uint8 if zero_point is None else zero_point.dtype)
    return evaluate("QuantizeLinear", input.float(), scale, zero_point, axis=axis)


def dequantize(input, scale, zero_point=None, axis=1):
    if input.numel() == 0:
        return input.float()
    return evaluate("DequantizeLinear", input, scale, zero_point, axis=axis)


def _operands(input, weight, **rest):
    return [
        *(input, rest["input_scale"], rest["input_zero_point"]),
        *(weight, rest["weight_scale"], rest["weight_zero_point"]),
        *(rest["output_scale"], rest["output_zero_point"]),
    ]


def linear(input, weight, bias=None, **rest):
    if bias is not None:
        # QLinearMatMul has no bias. But it casts to int32 first, so one more term can carry it.
        one = (rest["input_zero_point"].int() + 1).reshape(()).expand(*input.shape[:-1], 1)
        input = torch.cat([input.int(), one], -1)
        weight = torch.cat([weight.int(), (rest["weight_zero_point"].int() + bias)[:, None]], 1)
    return evaluate("QLinearMatMul", *_operands(input, weight.T, **rest))


def conv2d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, **rest):
    stride, padding, dilation = (
        np.resize(each, 2).tolist() for each in (stride, padding, dilation)
    )
    settings = {"strides": stride, "pads": padding * 2, "dilations": dilation, "group": groups}
    batch = input if input.ndim == 4 else input[None]
    result = evaluate("QLinearConv", *_operands(batch, weight, **rest), bias, **settings)
    return result if input.ndim == 4 else result[0]


def max_pool2d(self, **window):
    return F.max_pool2d(self.float(), **window).to(self.dtype)


def avg_pool2d(self, scale, zero_point, output_scale, output_zero_point, **window):
    """ONNX has no such op, and ONNX Runtime defines it so."""
    axis = self.ndim - 3
    means = F.avg_pool2d(dequantize(self, scale, zero_point, axis), **window)
    return quantize(means, output_scale, output_zero_point, axis)
