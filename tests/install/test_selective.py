"""A build with only the ops that ResNet-18 ran."""

import numpy as np
import pytest
from PIL import Image

from bench.models import seeded
from tests.cli.running import HEADING, ROOT, run

from .support import MACHINE, using

pytestmark = pytest.mark.rebuilds

MOST_BYTES = 1_500_000

MISUSES = {
    "os::sin(x)": "sin was left out of this build",
    "os::sin_(x)": "sin was left out of this build",
    'os::call("sin", {x})': "sin was left out of this build",
    "os::softmax(os::tensor<double>({1.0}), 0)": "float64 was left out of this build",
    "demo::total(os::allocate({64}, os::DType::Float16))": "float16 was left out of this build",
    "os::softmax(x.requires_grad_(), 0)": "softmax: gradients were left out of this build",
}


def build_classify(folder, **variables):
    run("meson", "setup", folder, ROOT / "examples/resnet", **variables)
    run("ninja", "-C", folder, **variables)
    return folder / "classify"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = seeded.write_resnet(tmp_path_factory.mktemp("selective") / "model", "resnet18")
    pixels = np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8)
    Image.fromarray(pixels).save(folder / "noise.png")
    return folder


@pytest.fixture(scope="module")
def classes(folder):
    """What the whole build prints, as it records the selection."""
    classify = build_classify(folder / "whole")
    return run(classify, "--record", folder / "resnet.yaml", folder, folder / "noise.png").stdout


@pytest.fixture(scope="module")
def prefix(folder, classes):
    options = (f"-Dselection={folder}/resnet.yaml", f"--prefix={folder}/prefix")
    run("meson", "setup", folder / "core", ROOT, *options, **MACHINE)
    run("meson", "install", "-C", folder / "core", "--strip", "--quiet", **MACHINE)
    return folder / "prefix"


def test_it_is_small(prefix):
    (library,) = prefix.rglob("libopsmith.so")
    print(f"{library.stat().st_size:,} bytes")
    assert library.stat().st_size < MOST_BYTES


def test_it_classifies_the_same(folder, prefix, classes):
    classify = build_classify(folder / "selective", **using(prefix))
    assert str(prefix) in run("ldd", classify).stdout
    assert run(classify, folder, folder / "noise.png").stdout == classes


def test_what_was_left_out_is_named_with_the_selection(prefix, tmp_path):
    attempts = "".join(
        f"try {{ {call}; }} catch (const os::Error& error) {{ std::puts(error.what()); }}\n"
        for call in MISUSES
    )
    (tmp_path / "misuse.cpp").write_text(
        "#include <demo/ops.h>\n#include <opsmith/opsmith.h>\n#include <cstdio>\n"
        "namespace os = opsmith;\n"
        f"int main() {{\nos::Tensor x = os::tensor<float>({{1, 2}});\n{attempts}}}\n"
    )
    flags = (
        "$(pkg-config --cflags --libs opsmith) -Wl,-rpath,$(pkg-config --variable=libdir opsmith)"
    )
    (tmp_path / "ops.yaml").write_text(
        HEADING.format("demo")
        + "  - {func: total(Tensor x) -> Tensor, autocast: none, reduce: sum(x)}"
    )
    sources = "misuse.cpp demo/ops_0.cpp demo/cpu_0.cpp"
    line = f"opsmith gen ops.yaml -o demo && g++ -std=c++20 -Idemo {sources} {flags} $LDFLAGS"
    run("sh", "-c", line, cwd=tmp_path, **using(prefix))
    lines = run(tmp_path / "a.out").stdout.splitlines()
    for line, expected in zip(lines, MISUSES.values(), strict=True):
        assert expected in line
        assert "the selection resnet.yaml" in line
