"""PyTorch's answer to a test case: from the same op, or from its modern equivalent."""

import numpy as np
import torch
import torch.nn.functional as F
from opsmith._codegen.signature import Base

from . import quantized
from .cases import DIMENSION_NAMES
from .compare import assert_agrees, assert_same_kind, widen
from .exchange import describe, map_tensors, map_values, tensors_in, to_torch

aten = torch.ops.aten


def _convolution(transposed):
    def run(weight, stride, padding, dilation, bias=None, output_padding=(0,), groups=1, **rest):
        x = rest["input"] if "input" in rest else rest["self"]
        is_transposed = rest.get("transposed", transposed)
        return aten.convolution(
            x, weight, bias, stride, padding, dilation, is_transposed, output_padding, groups
        )

    return run


ACTIVATIONS = {
    "none": torch.clone,
    "relu": torch.relu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}


def _of_self(function):
    """torch.nn.functional has another name for the first argument."""

    def run(self, **options):
        return function(self, **options)

    return run


def _with_epilogue(product):
    def run(activation="none", residual=None, **arguments):
        sums = product(**arguments)
        return ACTIVATIONS[activation](sums if residual is None else sums + residual)

    return run


def _layer_norm_of_rows(input, weight, bias, M, N, eps):  # noqa: N803
    rows = input.reshape(M, N)
    variance, mean = torch.var_mean(rows.double(), 1, correction=0)
    statistics = (mean.to(input.dtype), (variance + eps).rsqrt().to(input.dtype))
    return F.layer_norm(rows, [N], weight, bias, eps).view(input.shape), *statistics


def _margin_ranking_loss(**arguments):
    unwrapped = map_tensors(lambda t: t.short() if t.dtype == torch.uint8 else t, arguments)
    return aten.margin_ranking_loss(**unwrapped)


def _ctc_loss(
    log_probs, targets, input_lengths, target_lengths, blank=0, reduction=1, zero_infinity=False
):
    """PyTorch's gradient is right only behind a log_softmax, whose shift is then undone."""
    wide, frames = log_probs.double(), torch.as_tensor(input_lengths)
    labels = torch.as_tensor(target_lengths)
    losses, unless_infinite = (
        aten.ctc_loss(wide.log_softmax(2), targets, frames, labels, blank, 0, zeroes)
        for zeroes in (False, zero_infinity)
    )
    shifts = (wide.logsumexp(2) * (torch.arange(len(wide))[:, None] < frames)).sum(0)
    losses = unless_infinite - shifts * losses.isfinite()
    reduced = (losses, (losses / labels.clamp(1)).mean(), losses.sum())[reduction]
    return reduced.to(log_probs.dtype)


def _reverse_sequence(self, lengths, batch_dim=1, time_dim=0):
    sequences = self.movedim((batch_dim, time_dim), (0, 1))
    result = sequences.clone()
    for index, length in enumerate(lengths.tolist()):
        result[index, :length] = sequences[index, :length].flip(0)
    return result.movedim((0, 1), (batch_dim, time_dim))


def pad_symmetrically(x, pad):
    """NumPy pads the positions, so that any dtype and its gradient can follow them."""
    for pair, (before, after) in enumerate(zip(pad[::2], pad[1::2], strict=True)):
        places = np.pad(np.arange(x.size(-1 - pair)), (max(before, 0), max(after, 0)), "symmetric")
        kept = places[max(-before, 0) : len(places) + min(after, 0)]
        x = x.index_select(-1 - pair, torch.from_numpy(kept))
    return x


def _pad(self, pad, mode="constant", value=None):
    return pad_symmetrically(self, pad) if mode == "symmetric" else aten.pad(self, pad, mode, value)


def _pixel_unshuffle(self, downscale_factor):
    """PyTorch's own returns an empty tensor with its sizes unchanged."""
    blocks = self.unflatten(-1, (-1, downscale_factor)).unflatten(-3, (-1, downscale_factor))
    return blocks.movedim((-3, -1), (-4, -3)).flatten(-5, -3)


def _in_wide_floats(step):
    """Runs one of PyTorch's fused steps on packed float64 copies, and rounds them back once."""

    def run(**arguments):
        tensors = {name: t for name, t in arguments.items() if isinstance(t, torch.Tensor)}
        copies = {name: tensor.double().contiguous() for name, tensor in tensors.items()}
        step(**arguments | copies)
        for name, tensor in tensors.items():
            tensor.copy_(copies[name])
        return tensors["self"]

    return run


def _sgd_step(self, gradient, velocity, momentum=0, weight_decay=0, nesterov=False, **options):
    options |= {"momentum": momentum, "weight_decay": weight_decay, "nesterov": nesterov}
    options |= {"dampening": 0, "maximize": False, "is_first_step": False}
    torch._fused_sgd_([self], [gradient], [] if velocity is None else [velocity], **options)


def _adamw_step(self, gradient, exp_avg, exp_avg_sq, step, **options):
    defaults = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.01}
    tensors = ([self], [gradient], [exp_avg], [exp_avg_sq], [], [torch.tensor(float(step))])
    torch._fused_adamw_(*tensors, **defaults | options, amsgrad=False, maximize=False)


def _unscale(self, scale, found_non_finite):
    found_non_finite |= not self.isfinite().all()
    return self.div_(scale)


# For the signatures that today's PyTorch lacks, has only for CUDA, or gets wrong. A key is the name
# of an op or of one overload. Those with a Dimname need no entry: a position does the same.
EQUIVALENTS = {
    "_cat": torch.cat,
    "_convolution": _convolution(transposed=False),
    "_convolution_nogroup": _convolution(transposed=False),
    "adamw_step_": _in_wide_floats(_adamw_step),
    "conv_bias_act": _with_epilogue(_convolution(transposed=False)),
    "ctc_loss": _ctc_loss,
    "cudnn_convolution": _convolution(transposed=False),
    "cudnn_convolution_transpose": _convolution(transposed=True),
    "dequantize": quantized.dequantize,
    "frobenius_norm": lambda self, **options: aten.linalg_vector_norm(self, 2, **options),
    "hardsigmoid": lambda self: F.relu6(self + 3) / 6,  # its own gradient has a float32 sixth
    "linear_bias_act": _with_epilogue(aten.linear),
    "lisht": lambda self: self * self.tanh(),
    "local_response_norm": F.local_response_norm,
    "logcosh": lambda self: self.double().cosh().log().to(self.dtype),
    "lp_pool2d": _of_self(F.lp_pool2d),
    "margin_ranking_loss": _margin_ranking_loss,
    "native_layer_norm.rows": _layer_norm_of_rows,
    "pad": _pad,
    "pixel_unshuffle": _pixel_unshuffle,
    "quantize": quantized.quantize,
    "quantized_avg_pool2d": quantized.avg_pool2d,
    "quantized_conv2d": quantized.conv2d,
    "quantized_linear": quantized.linear,
    "quantized_max_pool2d": quantized.max_pool2d,
    "reverse_sequence": _reverse_sequence,
    "sgd_step_": _in_wide_floats(_sgd_step),
    "softsign": _of_self(F.softsign),
    "sort": lambda self, stable=True, **options: self.sort(stable=True, **options),
    "tanhshrink": _of_self(F.tanhshrink),
    "unscale_": _unscale,
}


def check_against_pytorch(case, arguments, backend="cpu"):
    """Returns False if PyTorch has no answer to compare with."""
    expected = reference_in_any_dtype(case, arguments)
    if expected is None:
        return False
    placed = case.place(arguments, backend)
    try:
        actual = with_changed_arguments(case, case.run(placed), placed)
        if backend == "meta" or case.is_random or case.is_uninitialized:
            assert_same_kind(map_tensors(_blank_copy, actual), expected)
        else:
            exact = map_values(widen, arguments)
            assert_agrees(to_torch(actual), expected, lambda: reference(case, exact))
    except Exception as error:
        error.add_note(f"in {case.overload} of {describe(arguments)}")
        raise
    return True


def reference(case, arguments):
    """The results, followed by the arguments that the op changes."""
    signature = case.entry.signature
    arguments = map_tensors(torch.clone, arguments)
    for argument in signature.arguments:
        if argument.type.base is Base.DIMNAME:
            arguments[argument.name] = map_values(DIMENSION_NAMES.index, arguments[argument.name])
    function = EQUIVALENTS.get(case.overload) or EQUIVALENTS.get(case.name)
    result = function(**arguments) if function else _call_aten(signature, arguments)
    return with_changed_arguments(case, result, arguments)


def reference_in_any_dtype(case, arguments):
    """The same, or None if PyTorch refuses. A 16-bit kernel that it lacks is run in float32."""
    try:
        return reference(case, arguments)
    except (RuntimeError, IndexError, ValueError):
        low = {tensor.dtype for tensor in tensors_in(arguments)} & {torch.float16, torch.bfloat16}
        if len(low) != 1:
            return None
    widened = map_tensors(lambda t: t.float() if t.dtype in low else t, arguments)
    result = reference_in_any_dtype(case, widened)
    return map_tensors(lambda t: t.to(*low) if t.dtype == torch.float32 else t, result)


def with_changed_arguments(case, result, arguments):
    changed = [arguments.get(a.name) for a in case.entry.signature.arguments if a.mutated]
    return tensors_in([result, changed]) if changed else result


def _call_aten(signature, arguments):
    op = getattr(aten, signature.name)
    overload = signature.overload or "default"
    names = [argument.name for argument in signature.arguments]
    if overload in op.overloads() and arguments.keys() <= set(names):
        return getattr(op, overload)(**arguments)
    # Another overload takes these values: one with a position for a name, a tensor for a number,
    # or an added dtype.
    return op(**arguments)


def _blank_copy(tensor):
    return torch.empty(tensor.shape, dtype=getattr(torch, tensor.dtype.name))
