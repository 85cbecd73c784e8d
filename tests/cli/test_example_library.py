"""`opsmith build` on examples/library, both of its programs, and the tutorial that shows them."""

import re
import sys

import numpy as np
import pytest

from .running import EXAMPLE, ROOT, run

TUTORIAL = (ROOT / "docs/adding-an-op.md").read_text()
SUFFIXES = {"yaml": ".yaml", "cpp": ".cpp", "cuda": ".cu", "python": ".py"}
SNIPPETS = re.findall(rf"^```({'|'.join(SUFFIXES)})\n(.*?)^```", TUTORIAL, re.DOTALL | re.MULTILINE)

BLUR = """\
import sys, numpy as np, opsmith
demo = opsmith.load_library(sys.argv[1])
image = opsmith.from_dlpack(np.load("image.npy").swapaxes(1, 2))
radii = [int(radius) for radius in sys.argv[2:]]
dtypes = (opsmith.float64, opsmith.float32, opsmith.float16)
np.save("out.npy", [[demo.blur(image.to(t), r).numpy() for r in radii] for t in dtypes])
"""


def numbers_after(label, output):
    text = re.search(rf"^{label}: (.*?)^\S", output, re.DOTALL | re.MULTILINE)[1]
    return [float(number) for number in re.findall(r"(?<![\w.])-?\d+\.?\d*", text)]


def check_results(output):
    gate, up = np.array([-1, 0, 1, 2]), np.array([1, 2, 3, 4])
    assert numbers_after("swiglu", output) == pytest.approx(gate / (1 + np.exp(-gate)) * up, 1e-3)
    assert numbers_after("rms", output) == pytest.approx([7.5**0.5], 1e-3)
    assert numbers_after("blur", output + "\n.") == [3, 2, 3, 3, 2, 3]


def check_cpp_program(output):
    check_results(output)
    assert "mlp under autocast: bfloat16[8, 64]" in output
    assert "rms under autocast: float32[8]" in output


def test_the_python_program_shows_results_casts_and_a_timing(example):
    output = run(sys.executable, "main.py", "out/libdemo.so", cwd=example).stdout
    check_results(output)
    assert "mlp(float32, float32, float32) gives bfloat16" in output
    assert "swiglu(bfloat16, float32) gives float32" in output
    assert "rms(bfloat16) gives float32" in output
    assert re.search(r"demo::mlp +w1 .*cached", output)
    assert "times as fast" in output


def test_the_cpp_program_builds_with_the_line_in_the_tutorial(example):
    (line,) = re.findall(r"^g\+\+ (?:.*\\\n)*.*", TUTORIAL, re.MULTILINE)
    run("sh", "-c", line, cwd=example)
    check_cpp_program(run("env", "-i", example / "out/main").stdout)


def test_blur_is_the_mean_of_each_window(example, tmp_path):
    stored = np.random.default_rng(0).integers(0, 256, (2, 7, 5)).astype(np.float64)
    np.save(tmp_path / "image.npy", stored)
    radii = (0, 2, 2**63 - 1)
    run(sys.executable, "-c", BLUR, example / "out/libdemo.so", *map(str, radii), cwd=tmp_path)

    image = stored.swapaxes(1, 2)
    expected = np.empty((len(radii), *image.shape))
    for index, plane, y, x in np.ndindex(expected.shape):
        r = radii[index]
        window = image[plane, max(y - r, 0) : y + r + 1, max(x - r, 0) : x + r + 1]
        expected[index, plane, y, x] = window.mean()
    results = np.load(tmp_path / "out.npy")
    for result, dtype in zip(results, (np.float64, np.float32, np.float16), strict=True):
        np.testing.assert_allclose(result, expected, rtol=np.finfo(dtype).eps)


def test_the_tutorial_shows_every_kind_of_file():
    assert {language for language, _ in SNIPPETS} == set(SUFFIXES)


@pytest.mark.parametrize(("language", "snippet"), SNIPPETS, ids=[kind for kind, _ in SNIPPETS])
def test_a_snippet_of_the_tutorial_is_part_of_an_example(language, snippet):
    def unindented(text):
        return "".join(f"\n{line.strip()}" for line in text.splitlines()) + "\n"

    files = EXAMPLE.glob(f"*{SUFFIXES[language]}")
    assert any(unindented(snippet) in unindented(file.read_text()) for file in files)


def test_the_autocast_page_s_program_prints_the_report_that_it_shows(example, tmp_path):
    page = (ROOT / "docs/autocast.md").read_text()
    program, overrides = re.findall(r"^```cpp\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    (tmp_path / "page.cpp").write_text(
        "#include <demo/ops.h>\n#include <opsmith/opsmith.h>\n#include <iostream>\n"
        f"namespace os = opsmith;\nint main() {{\ndemo::register_ops();\n{program}{overrides}}}\n"
    )
    (tmp_path / "out").symlink_to(example / "out")
    flags = "$(opsmith config --cflags) -Iout/include page.cpp -Lout -ldemo -Wl,-rpath,out"
    run("sh", "-c", f"g++ -std=c++20 {flags} $(opsmith config --libs)", cwd=tmp_path)
    assert f"```\n{run('./a.out', cwd=tmp_path).stdout}```" in page
