"""Every public name is recorded and stays, and the libraries export no other."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import opsmith
from tests.cli.running import run

from .cpp_surface import declared_names, is_detail
from .promises import not_kept
from .surface import FIXTURES, current_lines, recorded_lines

LIB = Path(opsmith.sysconfig.get_lib())


@pytest.fixture(scope="module")
def current():
    return current_lines()


def exports(library):
    listing = subprocess.check_output(["nm", "-DC", "--defined-only", library], text=True)
    names = (line.split(maxsplit=2)[2] for line in listing.splitlines())
    return {re.sub(r"^[a-z ]+ for |[(<\[].*", "", name) for name in names}


def test_every_recorded_promise_is_kept(current):
    assert not_kept(recorded_lines(), by=current) == []


def test_every_public_name_is_recorded(current):
    hint = "hide these, or promise them with `python -m tests.compatibility.surface`"
    assert not_kept(current, by=recorded_lines()) == [], hint


def test_a_recorded_program_uses_every_cpp_name():
    programs = FIXTURES.parent.rglob("*.cpp")
    used = {word for file in programs for word in re.findall(r"\w+", file.read_text())}
    assert [name for name in declared_names() if name.rpartition("::")[2] not in used] == []


def test_the_core_exports_only_ops_public_names_and_details():
    ops = {schema.name + form for schema in opsmith.schemas() for form in ("", "_", "_out")}
    public = (*declared_names(), *(f"opsmith::{name}" for name in ops), "opsmith::operator")

    def is_allowed(symbol):
        parts = symbol.split("::")
        # Generated kernels call the engines of opsmith::cpu.
        is_hidden = parts[0] == "opsmith" and (parts[1] == "cpu" or any(map(is_detail, parts)))
        outer = {"::".join(parts[:count]) for count in (2, 3)}
        return is_hidden or symbol.startswith("opsmith_") or not outer.isdisjoint(public)

    symbols = exports(LIB / "libopsmith.so")
    assert "opsmith::add" in symbols
    assert sorted(symbol for symbol in symbols if not is_allowed(symbol)) == []


def test_the_python_module_exports_only_its_entry():
    assert exports(opsmith._native.__file__) == {"PyInit__native"}


@pytest.mark.skipif(not (LIB / "libopsmith_cuda.so").is_file(), reason="needs nvcc's plug-in")
def test_the_plugin_exports_its_runtime_and_no_kernel():
    symbols = exports(LIB / "libopsmith_cuda.so")
    assert {name for name in symbols if "opsmith::cuda::" not in name} == {"opsmith_backend_v1"}
    assert "opsmith::cuda::active_stream" in symbols
    assert symbols.isdisjoint(f"opsmith::cuda::{schema.name}" for schema in opsmith.schemas())


@pytest.mark.parametrize(
    ("later", "is_kept"),
    [
        ("op f(Tensor x, int[2] n=[1, 2], *, bool b=False) -> Tensor | out", True),
        (
            "op f(Tensor x, int[2] n=[1, 2], int m=0, *, int k=1, bool b=False) -> Tensor | out g",
            True,
        ),
        ("op g(Tensor x, int[2] n=[1, 2], *, bool b=False) -> Tensor | out", False),
        ("op f(Tensor y, int[2] n=[1, 2], *, bool b=False) -> Tensor | out", False),
        ("op f(Tensor x, int[2] n=[1, 3], *, bool b=False) -> Tensor | out", False),
        ("op f(Tensor x, int m=0, int[2] n=[1, 2], *, bool b=False) -> Tensor | out", False),
        ("op f(Tensor x, int[2] n=[1, 2], *, bool b=False, int k) -> Tensor | out", False),
        ("op f(Tensor x, int[2] n=[1, 2]) -> Tensor | out", False),
        ("op f(Tensor x, int[2] n=[1, 2], *, bool b=False) -> (Tensor, Tensor) | out", False),
        ("op f(Tensor x, int[2] n=[1, 2], *, bool b=False) -> Tensor", False),
    ],
)
def test_only_additions_keep_a_promise(later, is_kept):
    promised = "op f(Tensor x, int[2] n=[1, 2], *, bool b=False) -> Tensor | out"
    assert not_kept([promised], by=[later]) == ([] if is_kept else [promised])


def test_each_public_module_needs_no_import_of_its_own():
    program = "import opsmith as o; o.cuda, o.optim, o.sysconfig, print(o.testing.__name__)"
    assert run(sys.executable, "-c", program).stdout == "opsmith.testing\n"
