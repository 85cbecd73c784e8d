"""`opsmith build --cuda`: with a stand-in for nvcc to check values on the shim, and with nvcc."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from opsmith import sysconfig

from ..cuda.fat_binary import codes_in, expected_codes
from .running import EXAMPLE, ODD_NAME, PACKAGE, ROOT, run, write_schema

pytestmark = [pytest.mark.needs_cuda, pytest.mark.shim_only]

NVCC_FOR_THE_SHIM = str(ROOT / "tests/cuda/shim/nvcc.py")
OWN_PLUGIN = {"OPSMITH_CUDA_PLUGIN": ""}
needs_plugin = pytest.mark.skipif(
    not Path(sysconfig.get_lib(), "libopsmith_cuda.so").is_file(),
    reason="nvcc has not built the plug-in",
)

FILL = """\
  - func: fill_like(Tensor x, float amount) -> Tensor
    autocast: none
    shape: x.shape
    kernels: {cuda: fill}
"""
TWICE = """\
  - func: twice(Tensor x, float amount) -> Tensor
    autocast: none
    dtypes: [float32]
    pointwise: x * amount
"""

ON_THE_CPU = """\
import sys, opsmith
demo = opsmith.load_library(sys.argv[1])
assert all("cuda" in schema.backends for schema in opsmith.schemas(demo))
image = opsmith.tensor([[3.0, 3.0]])
print(demo.rms(image).item(), demo.blur(image).numpy().tolist())
"""

ON_CUDA = """\
import sys, numpy as np, opsmith
demo = opsmith.load_library(sys.argv[1])
random = np.random.default_rng(0)
gate, up = (opsmith.tensor(random.standard_normal((2, 37, 21))) for _ in range(2))

def on_cuda(op, *tensors, **options):
    result = op(*(tensor.to("cuda") for tensor in tensors), **options)
    assert result.device.type == "cuda"
    return result.to("cpu").to(opsmith.float64).numpy()

x, y = gate.numpy(), up.numpy()
np.testing.assert_allclose(on_cuda(demo.swiglu, gate, up), x / (1 + np.exp(-x)) * y, rtol=1e-14)
np.testing.assert_allclose(on_cuda(demo.rms, gate, dim=1), np.sqrt((x * x).mean(1)), rtol=1e-14)
for dtype in (opsmith.float64, opsmith.float32, opsmith.float16, opsmith.bfloat16):
    for radius in (0, 2, 2**63 - 1):
        blur = lambda image: demo.blur(image.transpose(1, 2), radius)
        expected = blur(gate.to(dtype)).to(opsmith.float64).numpy()
        np.testing.assert_array_equal(on_cuda(blur, gate.to(dtype)), expected)

def gradients(device):
    leaves = [tensor.detach().requires_grad_() for tensor in (gate, up[0])]
    demo.rms(demo.swiglu(*(leaf.to(device) for leaf in leaves)), 1).sum().backward()
    return [leaf.grad.numpy() for leaf in leaves]

for there, here in zip(gradients("cuda"), gradients("cpu")):
    np.testing.assert_allclose(there, here, rtol=1e-12, atol=1e-15)
print("agrees")
"""


def build(folder, *options, **settings):
    command = ("opsmith", "build", "ops.yaml", "-o", "out", *options)
    return run(*command, cwd=folder, **settings).stderr


def build_example(tmp_path, *options, **settings):
    folder = tmp_path / ODD_NAME
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    progress = build(folder, "blur.cpp", "blur.cu", "--cuda", *options, CXXFLAGS="-O0", **settings)
    return folder / "out/libdemo.so", progress


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def project(tmp_path):
    write_schema(tmp_path, FILL)
    return tmp_path


def test_formulas_and_a_hand_written_kernel_give_right_values(tmp_path):
    library, _ = build_example(tmp_path, NVCC=NVCC_FOR_THE_SHIM)
    assert run(sys.executable, "-c", ON_CUDA, library).stdout == "agrees\n"


@needs_plugin
def test_nvcc_builds_a_library_that_also_works_without_a_driver(tmp_path):
    options = ("--gpu-architectures", "90")
    library, progress = build_example(tmp_path, *options, **OWN_PLUGIN)
    assert "warning" not in progress
    files = [{code.name for code in codes} for codes in codes_in(library, tmp_path)]
    assert files == [expected_codes([90])] * 2
    assert (
        run(sys.executable, "-c", ON_THE_CPU, library, **OWN_PLUGIN).stdout == "3.0 [[3.0, 3.0]]\n"
    )
    assert "cuda_0.cu" not in build_example(tmp_path, *options, **OWN_PLUGIN)[1]


@needs_plugin
def test_meson_builds_the_example_with_its_cuda_kernels(tmp_path):
    folder = tmp_path / "build"
    quick = ("-Doptimization=0", "-Dcpp_args=-DOPSMITH_SIMD_TARGETS=0")
    run("meson", "setup", folder, EXAMPLE, "-Dcuda=true", *quick, **OWN_PLUGIN)
    run("meson", "compile", "-C", folder, "demo", **OWN_PLUGIN)
    library = folder / "libdemo.so"
    assert len(codes_in(library, tmp_path)) == 2
    assert (
        run(sys.executable, "-c", ON_THE_CPU, library, **OWN_PLUGIN).stdout == "3.0 [[3.0, 3.0]]\n"
    )


def test_a_library_without_cuda_kernels_does_not_list_cuda(example):
    _, row = run(
        "opsmith", "ops", "blur", "--library", example / "out/libdemo.so"
    ).stdout.splitlines()
    assert "cuda" not in row
    assert "cuda" in run("opsmith", "ops", "mm").stdout


def test_a_missing_cuda_kernel_is_traced_to_its_entry(project):
    errors = build(project, "--cuda", CXXFLAGS="-O0", NVCC=NVCC_FOR_THE_SHIM, status=1)
    assert "ops.yaml:4:11: error: the cuda kernel mine::cuda::fill is missing" in errors


def test_a_cuda_kernel_with_other_parameters_is_traced_to_its_entry(project):
    (project / "fill.cu").write_text("#include <mine/kernels.h>\nvoid mine::cuda::fill(int) {}\n")
    # `true` stands in for the C++ compiler, since only nvcc's message matters here.
    errors = build(project, "fill.cu", "--cuda", CXX="true --", status=1)
    assert "ops.yaml:4:11: error: the cuda kernel mine::cuda::fill is missing, or has" in errors


def test_nvccs_error_in_generated_code_is_traced_to_its_entry(tmp_path):
    write_schema(tmp_path, FILL + TWICE)
    errors = build(tmp_path, "--cuda", CXX="true --", NVCCFLAGS="-Dcuda_kernel=1", status=1)
    assert re.findall(r"^ops\.yaml:.*", errors, re.MULTILINE) == [
        "ops.yaml:8:11: error: the code generated for this entry does not compile"
    ]


@pytest.mark.parametrize(
    ("gpus", "options", "architectures"),
    [
        ("exit 9", [], [80, 90]),
        ("echo 8.9; echo 8.6; echo 8.9", [], [86, 89]),
        ("echo 99.0", [], [80, 90]),
        ("echo 8.6", ["--portable"], [80, 90]),
        ("echo 8.6", ["--gpu-architectures", "sm_89,7.5"], [75, 89]),
    ],
)
def test_the_architectures_are_those_named_or_else_this_machines(
    project, gpus, options, architectures
):
    tools = write_script(project / "bin/nvidia-smi", gpus).parent
    nvcc = write_script(
        tools / "answering",
        f'case $1 in --list*|--dryrun) exec "{NVCC_FOR_THE_SHIM}" "$@";; esac; exit 1',
    )
    settings = {"PATH": f"{tools}:{os.environ['PATH']}", "NVCC": nvcc, "CXX": "false"}
    command = (sys.executable, "-m", "opsmith", "build", "ops.yaml", "-o", "out", "-v", "--cuda")
    shown = run(*command, *options, cwd=project, status=1, **settings).stderr
    assert set(re.findall(r",code=(\w+)", shown)) == expected_codes(architectures)


def test_an_architecture_that_nvcc_lacks_is_named(project):
    errors = build(project, "--cuda", "--gpu-architectures", "90,12", status=1)
    assert re.fullmatch(
        r"opsmith: error: this nvcc cannot compile for 12; it knows .*90.*\n", errors
    )


def test_a_cuda_source_needs_the_option(project):
    (project / "fill.cu").touch()
    errors = build(project, "fill.cu", status=1)
    assert errors == "opsmith: error: fill.cu: a CUDA source needs --cuda\n"


def test_nvcc_is_looked_for_in_its_variable_on_the_path_and_in_cuda_home(project):
    def error(**variables):
        command = (sys.executable, "-m", "opsmith", "build", "ops.yaml", "-o", "out", "--cuda")
        nowhere = {"PATH": "", "NVCC": "", "CUDA_HOME": ""}
        return run(*command, cwd=project, status=1, **nowhere | variables).stderr

    assert (
        error() == "opsmith: error: --cuda needs nvcc; put it on PATH, or set NVCC or CUDA_HOME\n"
    )
    assert error(NVCC="absent") == "opsmith: error: NVCC names absent, which was not found\n"
    write_script(project / "bin/nvcc", "echo from home; exit 1")
    write_script(project / "path/nvcc", "echo from the path; exit 1")
    assert error(CUDA_HOME=project).endswith("failed\nfrom home\n")
    assert error(CUDA_HOME=project, PATH=project / "path").endswith("failed\nfrom the path\n")


def test_a_missing_plugin_is_named(project):
    errors = build(project, "--cuda", OPSMITH_CUDA_PLUGIN="absent.so", status=1)
    assert errors == "opsmith: error: OPSMITH_CUDA_PLUGIN names absent.so, which is not a file\n"

    package = shutil.copytree(PACKAGE, project / "site/opsmith", symlinks=True)
    (package / "lib/libopsmith_cuda.so").unlink()
    errors = build(project, "--cuda", PYTHONPATH=package.parent, status=1, **OWN_PLUGIN)
    assert errors.startswith(f"opsmith: error: the CUDA plug-in is missing from {package}/lib")
