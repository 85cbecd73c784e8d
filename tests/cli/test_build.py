"""`opsmith build`: what it makes, what it redoes, and how it fails."""

import re
import shutil
import sys

import pytest

from .in_process import command
from .running import ODD_NAME, run, snapshot, write_schema

ENTRIES = """\
  - func: scale(Tensor x) -> Tensor
    autocast: none
    dtypes: [float32]
    grad: none
    pointwise: x * 2

  - func: fill_like(Tensor x, float amount) -> Tensor
    autocast: none
    dtypes: [float32]
    infer: same_shape(x)
    kernels: {cpu: fill}
"""
RULE = """\
#include <mine/kernels.h>
opsmith::TensorSpec mine::infer::same_shape(const opsmith::Tensor& x) {
  return {x.sizes(), x.dtype()};
}
"""
KERNEL = """\
#include <mine/kernels.h>
#include "offset.h"
namespace mine::cpu {
void fill(const opsmith::Tensor& out, const opsmith::Tensor&, double amount) {
  for (int64_t i = 0; i < out.numel(); ++i) out.mutable_data<float>()[i] = amount + kOffset;
}
}
"""
# Both have one name, which must not make them share an object file.
SOURCES = ("rule/source.cpp", "kernel/source.cpp")
QUICK = {"CXXFLAGS": "-O0"}


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.output = folder / "out"

    def build(self, *options, sources=SOURCES, **settings):
        arguments = ("build", "ops.yaml", "-o", "out", *sources, *options)
        return command(*arguments, cwd=self.folder, **QUICK | settings).stderr

    def edit(self, name, old, new):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def results(self):
        script = (
            "import opsmith; mine = opsmith.load_library('out/libmine.so');"
            "x = opsmith.tensor([3.0]); print(mine.scale(x).item(), mine.fill_like(x, 5).item())"
        )
        return tuple(map(float, run(sys.executable, "-c", script, cwd=self.folder).stdout.split()))


def steps(progress):
    return sorted(re.findall(r"^\[\d+/\d+\] (.*)", progress, re.MULTILINE))


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    """A built project and a copy of it to restore it from, since its recipe names its path."""
    parent = tmp_path_factory.mktemp("project")
    folder = parent / ODD_NAME
    files = dict(zip(SOURCES, (RULE, KERNEL), strict=True))
    for name, text in (files | {"kernel/offset.h": "constexpr float kOffset = 0;\n"}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    write_schema(folder, ENTRIES)
    Project(folder).build()
    return folder, shutil.copytree(folder, parent / "copy")


@pytest.fixture
def project(pristine):
    folder, copy = pristine
    shutil.rmtree(folder)
    return Project(shutil.copytree(copy, folder))


def test_makes_a_library_and_its_header(project):
    assert set(snapshot(project.output)) == {"libmine.so", "include/mine/ops.h"}
    assert project.results() == (6, 5)


def test_ops_lists_the_built_library(project):
    listed = run("opsmith", "ops", "scale", "--library", project.output / "libmine.so").stdout
    _, row = listed.splitlines()
    assert row.split()[:2] == ["none", "cpu"]
    assert row.endswith("scale(Tensor x) -> Tensor")


def test_does_nothing_when_nothing_changed(project):
    before = snapshot(project.output)
    (project.folder / "ops.yaml").touch()
    assert steps(project.build()) == []
    assert snapshot(project.output) == before


def test_does_nothing_from_another_folder_either(project, tmp_path):
    paths = [project.folder / name for name in ("ops.yaml", *reversed(SOURCES))]
    progress = run("opsmith", "build", *paths, "-o", project.output, cwd=tmp_path, **QUICK).stderr
    assert steps(progress) == []


def test_an_edited_header_recompiles_only_the_source_that_includes_it(project):
    project.edit("kernel/offset.h", "= 0", "= 1")
    assert steps(project.build()) == ["compiling source.cpp", "linking libmine.so"]
    assert project.results() == (6, 6)


def test_an_edited_formula_leaves_hand_written_sources_alone(project):
    project.edit("ops.yaml", "x * 2", "x * 4")
    assert "compiling source.cpp" not in steps(project.build())
    assert project.results() == (12, 5)


def test_a_deleted_library_comes_back_without_compiling(project):
    (project.output / "libmine.so").unlink()
    assert steps(project.build()) == []
    assert project.results() == (6, 5)


def test_a_mistake_in_the_schema_leaves_the_last_good_library(project):
    before = snapshot(project.output)
    project.edit("ops.yaml", "x * 2", "y * 2")
    assert project.build(status=1).startswith("ops.yaml:8:16: error: ")
    assert snapshot(project.output) == before


def test_an_error_in_a_source_is_shown_and_leaves_the_last_good_library(project):
    before = snapshot(project.output)
    project.edit("kernel/source.cpp", "kOffset", "kOfset")
    errors = project.build(status=1)
    assert re.search(re.escape(f"{ODD_NAME}/kernel/source.cpp:5:") + ".*error.*kOfset", errors)
    assert errors.endswith("opsmith: error: the build failed; out/libmine.so is as it was\n")
    assert snapshot(project.output) == before


def test_a_missing_rule_is_traced_to_its_entry(project):
    before = snapshot(project.output)
    errors = project.build(sources=["kernel/source.cpp"], status=1)
    assert "ops.yaml:10:11: error: the shape rule mine::infer::same_shape is missing" in errors
    assert "cpu kernel" not in errors
    assert snapshot(project.output) == before


def test_a_kernel_with_other_parameters_is_traced_to_its_entry(project):
    project.edit("kernel/source.cpp", "double amount", "float amount")
    errors = project.build(status=1)
    assert (
        "ops.yaml:10:11: error: the cpu kernel mine::cpu::fill is missing, or has other parameters"
    ) in errors
    assert re.search(r"define `void fill\(.*Tensor& out, .*Tensor& x, double amount\)`", errors)


def test_a_qualified_definition_with_other_parameters_is_traced_to_its_entry(project):
    project.edit("rule/source.cpp", "Tensor& x)", "Tensor& x, double amount)")
    errors = project.build(status=1)
    assert "ops.yaml:10:11: error: the shape rule mine::infer::same_shape is missing, or" in errors


def test_an_error_in_generated_code_is_traced_to_its_entry(project):
    errors = project.build(CXXFLAGS="-Damount=1 -fsyntax-only", sources=(), status=1)
    reports = re.findall(r"^ops\.yaml:.*\n.*", errors, re.MULTILINE)
    assert reports == [
        "ops.yaml:10:11: error: the code generated for this entry does not compile\n"
        "  - func: fill_like(Tensor x, float amount) -> Tensor"
    ]


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("absent.cpp", "absent.cpp: there is no such source file"),
        ("kernel", "kernel: there is no such source file"),
        ("kernel/offset.h", "kernel/offset.h: expected a C++ source"),
    ],
)
def test_a_wrong_source_is_refused_before_anything_compiles(project, source, problem):
    assert project.build(source, status=1).startswith(f"opsmith: error: {problem}")


def test_a_compiler_that_is_not_there_is_named(project):
    errors = project.build(CXX="absent++", status=1)
    assert errors == "opsmith: error: CXX names absent++, which was not found\n"


def test_only_a_portable_build_leaves_the_simd_targets_open(project):
    # `false` stands in for the compiler, since only its flags matter here.
    assert "-DOPSMITH_SIMD_TARGETS=" in project.build("-v", CXX="false", status=1)
    portable = project.build("-v", "--portable", CXX="false", status=1)
    assert "-ffp-contract=off" in portable
    assert "-DOPSMITH_SIMD_TARGETS=" not in portable
