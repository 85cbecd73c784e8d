"""Activations and pooling beyond the everyday ones."""

from ..results import Target
from ..suite import Suite
from ..workload import FLOAT32, HALVES, Input, Workload, dimensions

_ACTIVATIONS = (
    *("hardsigmoid", "hardswish", "hardtanh", "relu6", "leaky_relu", "elu", "selu", "celu"),
    *("softsign", "log_sigmoid", "mish", "tanhshrink", "softshrink", "glu"),
)
_IMAGES = (8, 64, 56, 57)
_VOLUMES = (2, 32, 16, 48, 49)
_POOLS = (
    ("max_pool3d 3x3x3 /2", "max_pool3d(a, 3, 2, 1)", _VOLUMES),
    ("avg_pool3d 2x2x2", "avg_pool3d(a, 2)", _VOLUMES),
    ("lp_pool2d p=2 3x3 /2", "lp_pool2d(a, 2.0, 3, 2)", _IMAGES),
    ("lp_pool2d p=4 2x2", "lp_pool2d(a, 4.0, 2)", _IMAGES),
    ("max_pool2d_with_indices 3x3 /2", "max_pool2d_with_indices(a, 3, 2, 1)[1]", _IMAGES),
)


def _activations(shape: tuple[int, int]) -> list[Workload]:
    statements = {name: f"{name}(a)" for name in _ACTIVATIONS}
    statements["threshold"] = "threshold(a, 0.5, -1.0)"
    return [
        Workload(f"{name} {dimensions(*shape)}", statement, (Input(shape),))
        for name, statement in statements.items()
    ]


def _pools(name: str, statement: str, shape: tuple[int, ...]) -> list[Workload]:
    channels_last = (0, *range(2, len(shape)), 1)
    return [
        Workload(f"{name}, {dimensions(*shape)}{label}", statement, (Input(shape, order=order),))
        for label, order in (("", None), (" channels-last", channels_last))
    ]


_ROWS = [*_activations((1001, 1022)), *(row for pool in _POOLS for row in _pools(*pool))]

SUITE = Suite(
    "More activations and pooling",
    [each for row in _ROWS for each in row.in_every_dtype()],
    (
        Target("more activations and pooling, float32", 2, FLOAT32),
        Target("more activations and pooling, 16-bit", 2, HALVES),
    ),
)
