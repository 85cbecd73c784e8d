"""`opsmith test` finds each planted fault, finds none in sound ops, and does as its page says."""

import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from opsmith._codegen.entry import CHECKS

from .reports import failures, gaps, passed, repeat
from .running import ODD_NAME, ROOT, run, write_schema

PLANTED = Path(__file__).with_name("planted")
PAGE = (ROOT / "docs/testing-ops.md").read_text()

SOUND = {
    "twice": {*CHECKS} - {"in_place", "devices"},
    "pick": {*CHECKS} - {"in_place", "gradient", "devices"},
    "rough_twice": {*CHECKS} - {"in_place", "gradient", "devices"},
    "noisy": {*CHECKS} - {"reference", "dtypes", "in_place", "devices"},
}
# The first check that must fail, and part of its message.
FAULTS = {
    "ignores_strides": ("layouts", "differs from that for contiguous arguments"),
    "ignores_row_stride": ("layouts", "first at [1, 0]"),
    "writes_past_the_end": ("memory", "wrote 1 element past the end of the result"),
    "writes_before_the_start": ("memory", "wrote 1 element before the start of x"),
    "reads_past_the_end": ("memory", "other values outside the arguments in 1 of 35"),
    "skips_an_element": ("memory", "is unwritten in 1 of 35 elements, first at [4, 6]"),
    "skips_when_large": ("memory", "is unwritten in 2716 of 68251 elements"),
    "skips_in_its_own_result": ("memory", "is unwritten in 1 of 36 elements, first at [0]"),
    "accumulates": ("memory", "the output held other values before"),
    "wanders": ("memory", "changes from run to run"),
    "changes_its_input": ("memory", "the op changed x"),
    "short_rule": ("memory", "wrote 18 elements past the end of the result"),
    "swapped_rule": ("reference", "is float32[7, 5], but the reference is float32[5, 7]"),
    "misstated_shape": ("shape", "but the shape key gives [35]"),
    "differs_on_meta": ("shape", "but on meta it is float32[1, 5, 7]"),
    "wrong_gradient": ("gradient", "but finite differences give"),
    "wrong_gradient_in_float32": ("gradient", "the gradient of y"),
    "wrong_parts": ("gradient", "differs from that with no gradient"),
    "wrong_values": ("reference", "differs from the reference"),
    "claims_float16": ("dtypes", "dtypes has float16, but the op refuses it"),
    "wrong_in_float32": ("dtypes", "differs from that in float64"),
    "unwritten_when_empty": ("empty", "is unwritten in 1 of 1 elements"),
    "needs_aligned_out": ("out", "the call crashed: Segmentation fault"),
    "does_not_fold": ("autocast", "but is float16"),
    "refuses_its_sample": ("memory", "expected x.ndim == 1, but x.ndim is 2"),
    "crashes": ("memory", "the call crashed: Aborted"),
    "exits": ("memory", "ended its process with status 0"),
}
ENDINGS = {"needs_aligned_out": -signal.SIGSEGV, "crashes": -signal.SIGABRT, "exits": 0}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(PLANTED, tmp_path_factory.mktemp("planted") / ODD_NAME)


@pytest.fixture(scope="module")
def check_planted(folder):
    """Runs the command on some ops, where neither PyTorch nor pytest can be imported."""
    absent = folder.with_name("absent")
    absent.mkdir()
    for name in ("torch", "pytest"):
        (absent / f"{name}.py").write_text("raise ImportError")
    path = f"{absent}:{run('printenv', 'PYTHONPATH').stdout.strip()}"

    def check(ops, *options, status):
        command = ["opsmith", "test", "ops.yaml", "kernels.cpp", *options]
        command += [f"--op={name}" for name in ops]
        settings = {"CXXFLAGS": "-O0", "XDG_CACHE_HOME": absent.with_name("cache")}
        return run(*command, status=status, cwd=folder, PYTHONPATH=path, **settings)

    return check


@pytest.fixture(scope="module")
def report(check_planted):
    return check_planted([*SOUND, *FAULTS], status=1).stdout


@pytest.mark.parametrize("op", SOUND)
def test_a_sound_op_passes(op, report):
    assert failures(report, op) == {}
    assert passed(report, op) == SOUND[op]


@pytest.mark.parametrize("op", FAULTS)
def test_a_planted_fault_is_found_and_its_program_repeats_it(op, report, tmp_path):
    check, problem = FAULTS[op]
    found = failures(report, op)
    # The check of empty inputs looks at shapes and the reference too.
    assert [*found] in ([check], [check, "empty"])
    assert problem in found[check].message
    assert check not in passed(report, op)

    repeated = repeat(found[check], tmp_path)
    assert repeated.returncode == ENDINGS.get(op, 1)
    assert len(found[check].program.strip().splitlines()) <= 10
    if op not in ENDINGS:
        assert problem in repeated.stderr.splitlines()[-1]


def test_a_program_passes_once_the_fault_is_gone(report, tmp_path):
    for op in ("ignores_strides", "writes_past_the_end", "wrong_gradient"):
        (failure,) = failures(report, op).values()
        mended = failure._replace(program=failure.program.replace(f'"{op}"', '"twice"'))
        assert repeat(mended, tmp_path).returncode == 0


def test_a_check_that_could_not_run_says_why(report):
    assert "random numbers" in gaps(report, "noisy")["dtypes"]
    assert gaps(report, "noisy")["devices"] == "it needs --cuda"
    assert "no test reference" in gaps(report, "wrong_gradient")["reference"]
    assert gaps(report, "crashes")["layouts"] == "the memory check failed"


def test_an_op_that_takes_no_guess_is_no_pass(check_planted):
    result = check_planted(["picky"], status=1)
    assert passed(result.stdout, "picky") == {"nothing"}
    assert "give it test samples" in gaps(result.stdout, "picky")["memory"]
    assert result.stderr.endswith("opsmith: error: picky could not be tested\n")


def test_a_kernel_that_hangs_is_stopped(check_planted, tmp_path):
    found = failures(check_planted(["hangs"], "--timeout=2", status=1).stdout, "hangs")
    assert found["memory"].message == "the call took more than 2 s"
    with pytest.raises(subprocess.TimeoutExpired):
        repeat(found["memory"], tmp_path, timeout=2)


def test_it_builds_in_the_cache_and_only_once(report, check_planted, folder):
    assert "compiling" not in check_planted(["twice"], status=0).stderr
    assert sorted(path.name for path in folder.iterdir()) == ["kernels.cpp", "ops.yaml"]
    assert len([*folder.with_name("cache").glob("opsmith/test/*/libplanted.so")]) == 1


def test_a_wrong_name_or_schema_is_refused_before_the_build(check_planted, tmp_path):
    refusal = "opsmith: error: there is no op named 'twic'; did you mean 'twice'?\n"
    assert check_planted(["twic"], status=1).stderr == refusal
    assert "built-in ops" in run("opsmith", "test", ROOT / "ops.yaml", status=1).stderr
    entry = "- {func: 'f(Tensor x) -> Tensor', autocast: none, pointwise: x, test: {reference: y}}"
    result = run("opsmith", "test", write_schema(tmp_path, entry), status=1)
    assert "error: unknown name 'y'" in result.stderr


def test_the_digits_example_passes(tmp_path):
    schema = ROOT / "examples/digits/ops.yaml"
    report = run("opsmith", "test", schema, "-o", tmp_path, CXXFLAGS="-O0").stdout
    assert passed(report, "mish") == {*CHECKS} - {"devices"}


def blocks(language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE)
    return [text for kind, text in fenced if kind == language]


def test_the_page_shows_what_the_example_library_gives(example):
    (command,), (shown, _) = blocks("sh"), blocks("")
    assert run("sh", "-c", command, cwd=example).stdout == shown


def test_the_page_shows_a_real_failure(report):
    _, shown = blocks("")
    assert shown in re.sub(r'"/[^"]*/(ops.yaml|libplanted.so)"', r'"/path/to/\1"', report)


def test_the_page_s_entry_is_one_that_passes():
    (entry,) = blocks("yaml")
    assert entry in (PLANTED / "ops.yaml").read_text()
    assert re.search(r"func: (\w+)", entry)[1] in SOUND


def test_the_page_s_program_passes(example):
    (program,) = blocks("python")
    run(sys.executable, "-c", program, cwd=example)


def test_the_page_lists_every_check():
    table = PAGE.partition("## The checks")[2].partition("\n## ")[0]
    assert tuple(re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)) == CHECKS
