"""The benchmarks run, and refuse wrong results. No time is checked."""

import os
import re
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from bench import __main__ as command_line
from bench import measure, project_build
from bench.agreement import check_agreement
from bench.measure import Session
from bench.results import Timing, load_runs
from bench.suite import Plan, Suite
from bench.suites import SUITES
from bench.workload import BenchmarkError, Input, Library, Result, Workload

TOOLS = Path(__file__).parents[2] / "tools"
QUICK = Plan(quick=True, rounds=1)


def run_bench(*arguments):
    """What tools/bench/run does once the environment is ready."""
    command = [sys.executable, "-P", "-m", "bench", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_quick_run_reports_its_rows_and_the_saved_run_gives_the_same_page(tmp_path):
    saved = tmp_path / "run.json"
    for folder, old_results in (("measured", ""), ("loaded", "## Results\n\nstale\n")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "performance.md").write_text(f"# Prose\n\n{old_results}")
    done = run_bench("--quick", "--save", saved, "--docs", tmp_path / "measured")
    assert done.returncode == 0, done.stderr
    assert not re.search("inexact|cannot run", done.stdout)
    assert "PyTorch extension: skipped by --quick" in done.stdout

    page = (tmp_path / "measured/performance.md").read_text()
    assert page.startswith("# Prose\n\n## Results\n\n- Processor")
    for suite in SUITES.values():
        table = page.split(f"### {suite.title}\n")[1].split("###")[0]
        for group in QUICK.workloads(suite):
            for workload in group:
                assert f"| {workload.label} | {workload.precision} |" in table
    chart = "".join(ElementTree.parse(tmp_path / "measured/performance.svg").getroot().itertext())
    assert "convolution, float32" in chart

    add = load_runs([saved]).sections["memory"].measurements[0]
    assert (add.bytes_read, add.bytes_written) == (2 * 512 * 1024 * 4, 512 * 1024 * 4)
    assert add.memory_seconds > 0
    assert add.ratio("ONNX Runtime") is not None

    assert run_bench("--load", saved, "--docs", tmp_path / "loaded").returncode == 0
    for name in ("performance.md", "performance.svg"):
        assert (tmp_path / "loaded" / name).read_text() == (
            tmp_path / "measured" / name
        ).read_text()

    amended = tmp_path / "amended.md"
    amended.write_text(f"# Prose\n\n### {SUITES['bridge'].title}\n\nstale\n\n### Other\n\nkept\n")
    assert run_bench("bridge", "torchcall", "--load", saved, "--amend", amended).returncode == 0
    _, bridge, other, call = amended.read_text().split("### ")
    assert ("stale" in bridge, "| a bridged op |" in bridge) == (False, True)
    assert other == "Other\n\nkept\n\n"
    assert "| a bridged call | torch.library.custom_op |" in call


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["gem"], 2, "unknown suite 'gem'; the suites are cpp, python, "),
        (["--quick", "--build"], 2, "--quick cannot build the project"),
        (["gemm", "-k", "softmax"], 2, "no row passes the filters"),
        (["-k", "mm("], 2, "'mm(' is no regular expression"),
        (["--threads", "0"], 2, "expected a positive number, but got '0'"),
        (["--load", __file__, "--threads", "1"], 2, "--load times nothing"),
        (["--load", __file__], 1, "as a saved run"),
    ],
)
def test_wrong_use_is_refused(arguments, status, message):
    done = run_bench(*arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_every_row_has_a_name_of_its_own(suite):
    assert len(set(map(str, suite.workloads))) == len(suite.workloads)


def test_filters_keep_the_precisions_of_a_row_together():
    plan = Plan(rows="^linear [18]x", precisions=("float32", "bfloat16"))
    assert [list(map(str, group)) for group in plan.workloads(SUITES["gemm"])] == [
        ["linear 1x768x3072, float32", "linear 1x768x3072, bfloat16"],
        ["linear 8x768x3072, float32", "linear 8x768x3072, bfloat16"],
    ]


def test_input_is_stored_in_its_order():
    wanted = Input((2, 3, 4, 5), order=(0, 2, 3, 1))
    array = wanted.stored(seed=0).transpose(wanted.permutation)
    assert (array.shape, array.strides) == ((2, 3, 4, 5), (240, 4, 60, 12))


def measure_rows(workloads, **settings):
    suite = Suite("Some rows", workloads, threaded=False, has_limits=False, **settings)
    with closing(Session(Plan(rounds=1))) as session:
        return session.measure(suite).measurements


@pytest.mark.parametrize(
    ("ours", "statement", "has_result", "problem"),
    [
        (Library.OPSMITH, "a + randn([8])", True, "expected .* as element 0, but got"),
        (Library.OPSMITH, "absent(a)", False, "AttributeError: .*absent"),
        (Library.OPSMITH_CPP, "absent(a)", False, "its process exited with 1"),
    ],
)
def test_failure_of_ours_ends_the_suite_and_names_the_row(ours, statement, has_result, problem):
    workload = Workload("wrong", statement, (Input((8,)),), has_result=has_result)
    with pytest.raises(
        BenchmarkError, match=f"^wrong, float32, by {re.escape(ours.value)}: {problem}"
    ):
        measure_rows([workload], ours=ours)


def test_suite_that_fails_gives_status_1_but_does_not_stop_the_others(
    tmp_path, monkeypatch, capsys
):
    wrong = Workload("wrong", "absent()", has_result=False)
    monkeypatch.setitem(SUITES, "gemm", Suite("Wrong", [wrong]))
    saved = tmp_path / "run.json"
    monkeypatch.setattr(sys, "argv", ["run", "gemm", "python", "--quick", "--save", str(saved)])
    assert command_line.main() == 1
    assert "error: wrong, float32, by opsmith: AttributeError" in capsys.readouterr().err
    assert list(load_runs([saved]).sections) == ["python"]


def hang_in_numpy(library, workload):
    hangs = library is Library.NUMPY and workload.dtype == "float16"
    return {"run": lambda a: signal.pause() if hangs else a}


def test_peer_that_takes_too_long_is_cut_off_and_still_timed_in_other_dtypes(monkeypatch):
    monkeypatch.setattr(measure, "_CUT_OFF", 1)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    workload = Workload("slow", "run(a)", (Input((8,)),), has_result=False, setup=hang_in_numpy)
    single, half = measure_rows(workload.in_every_dtype()[:2], peers=(Library.NUMPY,))
    assert half.peers == {"NumPy": Timing(1, is_cut_off=True)}
    assert not single.ratio("NumPy").is_lower_bound


def test_peer_that_fails_leaves_a_note():
    workload = Workload("relu", "relu(a)", (Input((8,)),), has_result=False)
    (measurement,) = measure_rows([workload], peers=(Library.NUMPY,))
    assert measurement.ratio("NumPy") is None
    assert measurement.peers["NumPy"].note.startswith("cannot run: relu, float32, by NumPy: Attr")


def test_peak_memory_counts_the_result_and_the_temporaries():
    megabytes = 8
    workload = Workload("two", "exp(exp(a))", (Input((megabytes << 18,)),), has_result=False)
    (measurement,) = measure_rows([workload], peers=(), has_peak_memory=True)
    assert 2 * megabytes - 1 < measurement.peak_bytes / 2**20 < 3 * megabytes


@pytest.mark.parametrize(
    ("dtype", "values", "message"),
    [
        ("float32", [1, 2.001], "expected 2 as element 1, but got 2.001"),
        ("float32", [np.nan, 2], "expected 1 as element 0, but got nan"),
        ("float32", [[1, 2]], "expected float32[2], but got float32[1, 2]"),
        ("bfloat16", [1, 2], "expected float32[2], but got bfloat16[2]"),
    ],
)
def test_results_must_agree_in_dtype_shape_and_values(dtype, values, message):
    with pytest.raises(BenchmarkError) as raised:
        check_agreement(Result.of(dtype, np.array(values)), Result.of("float32", np.array([1, 2])))
    assert str(raised.value) == message


def test_last_element_of_a_large_result_is_compared():
    expected = np.ones((1001, 333))
    wrong = expected.copy()
    wrong[-1, -1] = 1.02
    with pytest.raises(BenchmarkError, match="expected 1 as element 333332, but got 1"):
        check_agreement(Result.of("bfloat16", wrong), Result.of("bfloat16", expected))


def test_project_build_is_measured_in_a_copy(tmp_path, monkeypatch):
    """A small project stands in for ours, whose build takes minutes."""
    schema = (TOOLS.parent / "ops.yaml").read_bytes()
    (tmp_path / "ops.yaml").write_bytes(schema)
    (tmp_path / "op.cpp").write_text("int op() { return 1; }\n")
    (tmp_path / "meson.build").write_text("project('small', 'cpp')\nlibrary('opsmith', 'op.cpp')\n")
    (tmp_path / "meson.options").write_text("option('cuda', type: 'feature')\n")
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    monkeypatch.setattr(project_build, "ROOT", tmp_path)

    figures = {figure.name: figure.value for figure in project_build.measure_project_build()}
    assert figures["files that it writes"] == 0
    assert 0.001 < figures["stripped libopsmith.so"] < 1
    assert (tmp_path / "ops.yaml").read_bytes() == schema
    assert not (tmp_path / "build").exists()
