"""Padding, upsampling, grid sampling and patches."""

from ..results import Target
from ..suite import Suite
from ..workload import FLOAT32, HALVES, Input, Library, Workload, dimensions

_FEATURES = (4, 64, 64, 64)
_PICTURES = (4, 3, 256, 256)
_ODD = (3, 39, 77, 37)

# A float32 position in an image of a few hundred pixels is off by some 1e-5 of a pixel.
_POSITION_SLACK = 16


def _row(
    name: str, statement: str, shape: tuple[int, ...], *others: Input, last: bool, slack: float = 1
) -> Workload:
    images = Input(shape, order=(0, *range(2, len(shape)), 1) if last else None)
    label = f"{name} {dimensions(*shape)}{', channels-last' if last else ''}"
    return Workload(label, statement, (images, *others), slack=slack)


def _pad(mode: str, width: int, shape: tuple[int, ...], last: bool = False) -> Workload:
    return _row(f"pad {mode} {width},", f"pad(a, {[width] * 4}, '{mode}')", shape, last=last)


def _nearest(shape: tuple[int, ...], last: bool = False) -> Workload:
    statement = "upsample_nearest2d(a, None, [2.0, 2.0])"
    return _row("upsample_nearest2d x2,", statement, shape, last=last)


def _linear(shape: tuple[int, ...], size: list[int], last: bool = False) -> Workload:
    op = f"upsample_{('linear1d', 'bilinear2d', 'trilinear3d')[len(size) - 1]}"
    name = f"{op} to {dimensions(*size)},"
    return _row(name, f"{op}(a, {size}, False)", shape, last=last, slack=_POSITION_SLACK)


def _grid(mode: int, shape: tuple[int, ...], last: bool = False) -> Workload:
    grid = Input((shape[0], *shape[2:], len(shape) - 2), (-1.05, 1.05))
    name = f"grid_sampler {('bilinear', 'nearest', 'bicubic')[mode]},"
    statement = f"grid_sampler(a, b, {mode}, 0, False)"
    return _row(name, statement, shape, grid, last=last, slack=_POSITION_SLACK)


def _im2col(stride: int, shape: tuple[int, ...]) -> Workload:
    statement = f"im2col(a, [3, 3], [1, 1], [1, 1], {[stride] * 2})"
    return _row(f"im2col 3x3 /{stride},", statement, shape, last=False)


_COL2IM = "col2im(a, [56, 56], [3, 3], [1, 1], [1, 1], [1, 1])"

_ROWS = [
    _pad("constant", 1, _FEATURES),
    _pad("constant", 1, _FEATURES, last=True),
    _pad("reflect", 3, _PICTURES),
    _pad("reflect", 1, _FEATURES, last=True),
    _pad("replicate", 2, _ODD),
    _pad("circular", 2, _FEATURES),
    _nearest(_FEATURES),
    _nearest(_FEATURES, last=True),
    _linear((4, 128, 1000), [4000]),
    _linear(_FEATURES, [128, 128]),
    _linear(_FEATURES, [128, 128], last=True),
    _linear((4, 3, 480, 640), [224, 224]),
    _linear(_ODD, [101, 83]),
    _linear((1, 16, 24, 32, 32), [48, 64, 64]),
    _row("pixel_shuffle x2,", "pixel_shuffle(a, 2)", _FEATURES, last=False),
    _row("pixel_shuffle x2,", "pixel_shuffle(a, 2)", _FEATURES, last=True),
    _grid(0, _PICTURES),
    _grid(0, (4, 1, 256, 256)),
    _grid(0, _FEATURES),
    _grid(0, _FEATURES, last=True),
    _grid(2, _ODD),
    _grid(0, (1, 4, 32, 48, 48)),
    _im2col(1, (2, 64, 56, 56)),
    _im2col(2, _ODD),
    _row("col2im 3x3,", _COL2IM, (2, 576, 3136), last=False),
]

SUITE = Suite(
    "Padding and resampling",
    [each for row in _ROWS for each in row.in_every_dtype()],
    (Target("resampling, float32", 2, FLOAT32), Target("resampling, 16-bit", 2, HALVES)),
    peers=(Library.TORCH,),
)
