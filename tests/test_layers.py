"""Dependencies among the runtime's folders point one way."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# Each may include those before it, but one back end never includes another.
LAYERS = [
    *("core", "dispatch", "kernels/common", "infer", "autocast", "autograd", "observers"),
    *("ops.h", "training", "kernels/composite", "kernels/cpu", "kernels/cuda"),
]
# It only declares what a formula is, which the geometry of windows refers to.
EXCEPTIONS = {("kernels/common", "infer/formula.h")}


def folder_of(layer):
    return ROOT / layer if layer.startswith("kernels/") else ROOT / "src/opsmith" / layer


FOLDERS = [layer for layer in LAYERS if folder_of(layer).is_dir()]


@pytest.mark.parametrize("layer", FOLDERS)
def test_a_folder_includes_only_those_below_it(layer):
    allowed = [*LAYERS[: LAYERS.index(layer) + 1], "kernels.h"]
    if layer == "kernels/cuda":
        allowed.remove("kernels/cpu")
    included = {
        header
        for file in folder_of(layer).rglob("*.*")
        for header in re.findall(r"#include <opsmith/(.*)>", file.read_text())
    }
    upward = {header for header in included if not header.startswith(tuple(allowed))}
    assert included
    assert {header for header in upward if (layer, header) not in EXCEPTIONS} == set()


def test_every_folder_has_its_place():
    found = [*(ROOT / "src/opsmith").iterdir(), *(ROOT / "kernels").iterdir()]
    assert {path for path in found if path.is_dir()} == set(map(folder_of, FOLDERS))
