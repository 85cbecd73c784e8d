"""The benchmarks run, refuse wrong results, and judge their ratios rightly. No time is checked."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from bench import project_build
from bench.measure import QUICK, Session, check_agreement
from bench.model import BenchmarkError, Comparison, Figure, Library, Result, Row, Suite, Workload
from bench.report import format_comparisons, format_figures
from bench.suites import SUITES
from bench.workers import Workers

TOOLS = Path(__file__).parents[2] / "tools"


@pytest.fixture(autouse=True)
def importable_in_subprocesses(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TOOLS), prepend=os.pathsep)


def run_bench(*arguments):
    """What tools/bench/run does once the environment is ready."""
    command = [sys.executable, "-P", "-m", "bench", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_quick_run_checks_and_reports_every_row():
    done = run_bench("--quick", "--markdown")
    assert done.returncode == 0, done.stderr
    for suite in SUITES.values():
        table = done.stdout.split(f"### {suite.title}\n")[1].split("###")[0]
        for row in suite.rows:
            assert f"| {row.workload} | 1 |" in table
    assert "| PyTorch extension |  |  | 5x | skipped by --quick |" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gem"], "unknown suite 'gem'; the suites are cpp, python, "),
        (["--quick", "--build"], "--quick cannot build the project"),
    ],
)
def test_wrong_use_is_refused(arguments, message):
    done = run_bench(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize(
    ("ours", "statement", "problem"),
    [
        (Library.OPSMITH, "a + randn([8])", "expected PyTorch's .* as element 0, but got"),
        (Library.OPSMITH, "absent(a)", "AttributeError: .*absent"),
        (Library.OPSMITH_CPP, "absent(a)", "its process exited with 1"),
    ],
)
def test_failure_of_ours_ends_the_run_and_names_the_row(ours, statement, problem):
    suite = Suite("Wrong", [Row(Workload(statement, ((8,),)))], ours, threaded=False)
    with closing(Workers()) as workers, pytest.raises(BenchmarkError, match=problem) as raised:
        Session(workers, QUICK).measure(suite)
    assert str(raised.value).startswith(f"{statement}, 8 float32, by {ours.value}: ")


@pytest.mark.parametrize(
    ("dtype", "values", "message"),
    [
        ("float32", [1, 2.001], "expected PyTorch's 2 as element 1, but got 2.001"),
        ("float32", [np.nan, 2], "expected PyTorch's 1 as element 0, but got nan"),
        ("float32", [[1, 2]], "expected PyTorch's float32[2], but got float32[1, 2]"),
        ("bfloat16", [1, 2], "expected PyTorch's float32[2], but got bfloat16[2]"),
    ],
)
def test_results_must_agree_in_dtype_shape_and_values(dtype, values, message):
    with pytest.raises(BenchmarkError) as raised:
        check_agreement(Result(dtype, np.array(values)), Result("float32", np.array([1.0, 2.0])))
    assert str(raised.value) == message


def test_table_has_wins_losses_absent_peers_and_the_mean_of_each_peer():
    comparisons = [
        Comparison("win", 1, 2.5e-9, "PyTorch", 20e-9, 2),
        Comparison("loss", 1, 200e-6, "PyTorch", 100e-6, 0.9),
        Comparison("reference", 1, 0.9996e-3, "NumPy", 30.0, None),
        Comparison("absent", 1, 1.0, "PyTorch", "cannot run: no compiler", 1),
        Comparison("win", 2, 1.0, "PyTorch", 3.0, 2),
    ]
    assert format_comparisons("Suite", comparisons, markdown=True).splitlines()[4:] == [
        "| win | 1 | 2.50 ns | PyTorch | 20.0 ns | 8.00x | 2x | met |",
        "| loss | 1 | 200 us | PyTorch | 100 us | 0.50x | 0.9x | missed |",
        "| reference | 1 | 1.00 ms | NumPy | 30.0 s | 30012.00x |  |  |",
        "| absent | 1 | 1.0 s | PyTorch |  |  | 1x | cannot run: no compiler |",
        "| geometric mean | 1 |  | PyTorch |  | 2.00x |  |  |",
        "| win | 2 | 1.0 s | PyTorch | 3.0 s | 3.00x | 2x | met |",
    ]


def test_figure_is_met_up_to_its_limit():
    figures = [Figure("files", 0, 0, ""), Figure("size", 15.25, 15, "MB")]
    assert format_figures("Build", figures, markdown=False).splitlines() == [
        "Build",
        "  what   measured  limit  verdict",
        "  files         0      0  met",
        "  size    15.2 MB  15 MB  missed",
    ]


def test_project_build_is_measured_in_a_copy(tmp_path, monkeypatch):
    """A small project stands in for ours, whose build takes minutes."""
    schema = (TOOLS.parent / "ops.yaml").read_bytes()
    (tmp_path / "ops.yaml").write_bytes(schema)
    (tmp_path / "op.cpp").write_text("int op() { return 1; }\n")
    (tmp_path / "meson.build").write_text("project('small', 'cpp')\nlibrary('opsmith', 'op.cpp')\n")
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    monkeypatch.setattr(project_build, "ROOT", tmp_path)

    figures = {figure.name: figure.value for figure in project_build.measure_project_build()}
    assert figures["files that it writes"] == 0
    assert 0.001 < figures["stripped libopsmith.so"] < 1
    assert (tmp_path / "ops.yaml").read_bytes() == schema
    assert not (tmp_path / "build").exists()
