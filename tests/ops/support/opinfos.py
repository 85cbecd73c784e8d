"""The entries of PyTorch's OpInfo database that reach our ops, and their samples as calls."""

import random
from dataclasses import dataclass

import torch
from torch.testing._comparison import default_tolerances
from torch.testing._internal.common_device_type import toleranceOverride
from torch.testing._internal.common_methods_invocations import op_db

from . import FULL_SWEEPS
from .capture import capture
from .exchange import DTYPES
from .schema import NAMES

aten = torch.ops.aten

_SAMPLES_IN_A_QUICK_RUN = 12  # for each OpInfo, dtype and layout
_CASTS = ("bool", "byte", "char", "short", "int", "long", "half", "bfloat16", "float", "double")

# The ops that an OpInfo reaches, where the last part of its name does not say.
_REACHES = {
    **dict.fromkeys(_CASTS, ("to",)),
    "__rmatmul__": ("matmul",),
    "__rmod__": ("remainder",),
    "__rpow__": ("pow",),
    "cross_entropy": ("cross_entropy_loss",),
    "fill": ("fill_",),
    "local_response_norm": (),  # written in Python; test_channel_norms.py runs its samples
    "grid_sample": ("grid_sampler",),
    "grid_sampler_2d": ("grid_sampler",),
    "grid_sampler_3d": ("grid_sampler",),
    "logsigmoid": ("log_sigmoid",),
    "max_pool2d": ("max_pool2d", "max_pool2d_with_indices"),
    "multi_dot": ("chain_matmul",),
    "native_layer_norm": (),  # ours is an older signature
    "nll_loss": ("nll_loss", "nll_loss2d"),
    "norm": ("norm", "frobenius_norm", "nuclear_norm"),
    "smooth_l1_loss": ("smooth_l1_loss", "l1_loss"),  # with beta=0
    "softsign": (),  # written in Python, of other ops
    "tanhshrink": (),
    "true_divide": ("div",),
    "upsample_bilinear": ("upsample_bilinear2d",),
    "upsample_nearest": ("upsample_nearest2d",),
}

# The same where it takes the whole name, with the variant.
_VARIANT_REACHES = {
    "nn.functional.interpolate.bilinear": ("upsample_bilinear2d",),
    "nn.functional.interpolate.linear": ("upsample_linear1d",),
    "nn.functional.interpolate.nearest": ("upsample_nearest2d",),
    "nn.functional.interpolate.trilinear": ("upsample_trilinear3d",),
    "nn.functional.unfold": ("im2col",),
}


def _norm(x, p=2, dim=None, keepdim=False):
    dims = [] if dim is None else [dim] if isinstance(dim, int) else dim
    if p == "nuc":
        return aten.nuclear_norm(x, dims, keepdim) if dims else aten.nuclear_norm(x, keepdim)
    if p == "fro":
        return aten.frobenius_norm(x, dims, keepdim)
    return aten.norm(x, p, dims, keepdim) if dims or keepdim or p is None else aten.norm(x, p)


def _without_indices(pool):
    return lambda *args, **kwargs: pool(*args, **kwargs | {"return_indices": False})


# What to call in place of a Python function that answers by itself or uses a newer op.
_FUNCTIONS = {
    "contiguous": aten.contiguous,
    "fill": lambda x, value: x.clone().fill_(value),
    "grid_sampler_2d": aten.grid_sampler,
    "grid_sampler_3d": aten.grid_sampler,
    "linalg.multi_dot": aten.chain_matmul,
    "nn.functional.max_pool1d": _without_indices(torch.nn.functional.max_pool1d),
    "nn.functional.max_pool3d": _without_indices(torch.nn.functional.max_pool3d),
    "norm": _norm,
    "split": aten.split,
}


@dataclass(frozen=True)
class Oracle:
    """An OpInfo, and the names of the ops of ours that it reaches."""

    info: object
    names: frozenset[str]

    @property
    def dtypes(self):
        """All that PyTorch has for the op; in a quick run float32 and a few of the others."""
        dtypes = [dtype for dtype in DTYPES if self.info.supports_dtype(dtype, "cpu")]
        if FULL_SWEEPS:
            return dtypes
        choose = random.Random(self.info.full_name).choice
        kinds = (
            [dtype for dtype in dtypes if dtype in (torch.float16, torch.bfloat16)],
            [dtype for dtype in dtypes if dtype == torch.float32],
            [dtype for dtype in dtypes if not dtype.is_floating_point],
        )
        return [choose(kind) for kind in kinds if kind]

    @property
    def tolerances(self):
        """(rtol, atol) for float32, if PyTorch allows its own kernels more than the default.

        These are the allowances of its tests that add the same terms in another order.
        """
        allowed = [default_tolerances(torch.float32)]
        for entry in self.info.decorators:
            if getattr(entry, "cls_name", None) in (None, "TestCommon"):
                for decorator in getattr(entry, "decorators", [entry]):
                    if isinstance(decorator, toleranceOverride) and torch.float32 in decorator.d:
                        given = decorator.d[torch.float32]
                        allowed.append((given.rtol, given.atol))
        return {torch.float32: tuple(map(max, zip(*allowed, strict=True)))}

    def samples(self, dtype):
        """Each sample as it comes, and then with gaps between its elements."""
        samples = list(self.info.sample_inputs("cpu", dtype))
        if self.names == {"upsample_nearest2d"}:  # its OpInfos also have 1-d and 3-d samples
            samples = [sample for sample in samples if sample.input.ndim == 4]
        if not FULL_SWEEPS and len(samples) > _SAMPLES_IN_A_QUICK_RUN:
            chooser = random.Random(f"{self.info.full_name} {dtype}")
            samples = chooser.sample(samples, _SAMPLES_IN_A_QUICK_RUN)
        for sample in samples:
            yield sample
            yield sample.noncontiguous()

    def error_samples(self):
        if self.info.error_inputs_func is None:
            return []
        return [error.sample_input for error in self.info.error_inputs("cpu")]

    def capture(self, sample):
        function = _FUNCTIONS.get(self.info.name, self.info.op)
        return capture(self.names, function, sample.input, *sample.args, **sample.kwargs)


def _find_oracles():
    for info in op_db:
        module, _, name = info.name.rpartition(".")
        if module in ("", "nn.functional") or info.name in _FUNCTIONS:
            reached = _VARIANT_REACHES.get(info.full_name, _REACHES.get(name, [name]))
            names = NAMES.intersection(reached)
            if names and info.supported_dtypes("cpu") & DTYPES.keys():
                yield Oracle(info, frozenset(names))


ORACLES = list(_find_oracles())
