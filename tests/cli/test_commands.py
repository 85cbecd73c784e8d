"""check, gen and ops, and what every command does when it is used wrongly."""

import os
import sys

import pytest

import opsmith

from .in_process import command
from .running import EXAMPLE, ODD_NAME, ROOT, run, snapshot, write_schema

DOUBLE = """\
  - func: twice(Tensor x) -> Tensor
    autocast: none
    pointwise: x + x
"""
TWO_MISTAKES = """\
  - func: twice(Tensor x) -> Tensor
    autocast: promot
    pointwise: x + x
  - func: squash(Tensor x) -> Tensor
    autocast: none
    pointwise: sigmod(x)
"""


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ([], "required: COMMAND"),
        (["bild"], "invalid choice: 'bild'"),
        (["check"], "required: FILE"),
        (["gen", "ops.yaml"], "required: -o/--output"),
        (["build", "ops.yaml"], "required: -o/--output"),
        (["build", "ops.yaml", "-o", "out", "-j", "0"], "expected a positive number, but got '0'"),
        (["build", "ops.yaml", "-o", "out", "--gpu-architectures", "90"], "needs --cuda"),
        (["build", "ops.yaml", "-o", "out", "--gpu-architectures", "hopper"], "such as 80,90"),
        (["test", "ops.yaml", "--timeout", "0"], "expected a positive number, but got '0'"),
        (["config"], "give --cflags, --nvccflags, --libs, --cmake-dir, --pkgconfig-dir or --info"),
    ],
)
def test_a_wrong_use_exits_with_2_and_the_usage(arguments, problem, tmp_path):
    result = command(*arguments, status=2, cwd=tmp_path)
    assert result.stderr.startswith("usage: opsmith")
    assert problem in result.stderr


def test_the_package_runs_as_a_module_and_lists_its_commands():
    listed = run(sys.executable, "-m", "opsmith", "--help").stdout.split()
    assert {"check", "gen", "build", "test", "schema", "config", "ops"} <= set(listed)


def test_check_counts_the_ops_of_a_good_schema():
    assert run("opsmith", "check", "ops.yaml", cwd=EXAMPLE).stdout == (
        "ops.yaml: 4 ops, no mistakes\n"
    )


def test_check_takes_a_name_that_is_not_text(tmp_path):
    name = os.fsdecode(b"caf\xe9.yaml")
    write_schema(tmp_path, DOUBLE).rename(tmp_path / name)
    assert command("check", name, cwd=tmp_path).stdout == "caf?.yaml: 1 op, no mistakes\n"


def test_schema_prints_the_published_json_schema():
    assert command("schema").stdout == (ROOT / "docs/ops.schema.json").read_text()


def test_check_accepts_the_built_in_schema():
    count = len(opsmith.schemas())
    assert f": {count} ops, no mistakes" in command("check", ROOT / "ops.yaml").stdout


def test_check_reports_every_mistake_with_its_place(tmp_path):
    write_schema(tmp_path, TWO_MISTAKES)
    result = command("check", "ops.yaml", status=1, cwd=tmp_path)
    assert result.stdout == ""
    assert "ops.yaml:5:15: error: unknown autocast policy 'promot'" in result.stderr
    assert "ops.yaml:9:16: error: " in result.stderr
    assert "did you mean 'sigmoid'?" in result.stderr


@pytest.mark.parametrize("action", [["check"], ["gen", "-o", "out"], ["build", "-o", "out"]])
@pytest.mark.parametrize("schema", ["absent.yaml", "."])
def test_an_unreadable_schema_is_named_and_nothing_is_written(action, schema, tmp_path):
    result = command(*action, schema, status=1, cwd=tmp_path)
    assert result.stderr.startswith(f"{schema}:")
    assert list(tmp_path.iterdir()) == []


def test_gen_writes_the_files_that_a_build_system_is_promised(tmp_path):
    output = tmp_path / ODD_NAME / "generated"
    command("gen", write_schema(tmp_path, DOUBLE), "-o", output)
    assert set(snapshot(output)) == {
        *("ops.h", "kernels.h", "mine/ops.h", "mine/kernels.h"),
        *("library.cpp", "ops_0.cpp", "cpu_0.cpp", "ops.pyi", "ops.md"),
        *("cuda_0.cu", "cuda_table.cpp"),
    }


def test_gen_leaves_earlier_output_intact_after_a_mistake(tmp_path):
    command("gen", write_schema(tmp_path, DOUBLE), "-o", tmp_path / "out")
    before = snapshot(tmp_path / "out")
    command("gen", write_schema(tmp_path, TWO_MISTAKES), "-o", tmp_path / "out", status=1)
    assert snapshot(tmp_path / "out") == before


@pytest.mark.parametrize("action", ["gen", "build"])
def test_an_output_that_cannot_be_a_folder_is_named(action, tmp_path):
    write_schema(tmp_path, DOUBLE)
    (tmp_path / "taken").write_text("precious")
    result = command(action, "ops.yaml", "-o", "taken", status=1, cwd=tmp_path)
    assert result.stderr.startswith("opsmith: error: taken")
    assert (tmp_path / "taken").read_text() == "precious"


def test_ops_lists_every_signature():
    heading, *rows = command("ops").stdout.splitlines()
    start = heading.index("signature")
    assert [row[start:] for row in rows] == [schema.signature for schema in opsmith.schemas()]


def test_ops_shows_the_policy_and_back_ends_of_one_op():
    _, row = command("ops", "mm").stdout.splitlines()
    assert row.split()[:2] == ["fp16", "cpu"]
    assert row.endswith("mm(Tensor self, Tensor mat2) -> Tensor")


def test_ops_takes_a_name_with_or_without_its_overload():
    every = command("ops", "add").stdout.splitlines()[1:]
    (one,) = command("ops", "add.Tensor").stdout.splitlines()[1:]
    assert len(every) > 1
    assert one in every


def test_ops_suggests_the_nearest_name():
    assert command("ops", "sofmax", status=1).stderr == (
        "opsmith: error: there is no op named 'sofmax'; did you mean 'softmax'?\n"
    )
