"""Reading op selections. tests/install/test_selective.py builds one."""

import codecs
import re
from pathlib import Path

import pytest
from opsmith._codegen import SchemaError, load_library, render
from opsmith._codegen.selection import select

import opsmith


@pytest.fixture(scope="module")
def whole():
    return load_library(Path(opsmith.__file__).parent / "ops.yaml", None)


@pytest.fixture
def choose(whole, tmp_path):
    def choose(*contents):
        paths = [tmp_path / f"list{number}.yaml" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return select(whole, paths)

    return choose


def names(library):
    return {op.signature.full_name for op in library.ops if not op.is_left_out}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("[add.Tensor]", {"add.Tensor"}),
        ("mul", {"mul.Tensor", "mul.Scalar", "mul.Scalar_Tensor"}),
        ("[add_.Scalar, 'opsmith::relu']", {"add.Scalar", "relu"}),
        ("[cat.]", {"cat"}),
        ("[]", set()),
    ],
)
def test_a_name_stands_for_its_overloads(choose, written, expected):
    assert names(choose(f"version: 1\nops: {written}\n")) == expected


def test_several_files_add_up(choose):
    library = choose(
        "version: 1\nops: [exp]\ndtypes: int8\n",
        codecs.BOM_UTF8 + b"version: 1\r\nops: [sin]\r\ndtypes: [bfloat16]\r\n",
    )
    assert names(library) == {"exp", "sin"}
    assert library.selection.name == "list0.yaml and list1.yaml"
    assert library.selection.computed_dtypes == ("int8", "bfloat16", "float32")
    assert library.selection.dtypes == ("bool", "int8", "int64", "bfloat16", "float32")


def test_gradients_are_built_only_on_request(choose):
    for flag, expected in (("", False), ("gradients: true", True)):
        library = choose(f"version: 1\nops: [exp]\ndtypes: float32\n{flag}")
        (exp,) = [op for op in library.ops if not op.is_left_out]
        assert exp.is_differentiable == expected
        assert ("float64" in library.selection.dtypes) == expected


def test_the_table_has_only_the_selected_ops_and_the_others_throw(choose):
    files = render(choose("version: 1\nops: [exp]\n"))
    assert "exp_op::op" in files["library.cpp"]
    assert "sin_op::op" not in files["library.cpp"]
    assert 'throw_left_out("sin")' in files["selection.cpp"]
    assert 'throw_left_out("exp")' not in files["selection.cpp"]


def test_what_the_recorder_writes_selects_the_ops_that_ran(choose):
    x = opsmith.randn([3, 3])
    with opsmith.SelectionRecorder() as recorder, opsmith.observe() as log:
        opsmith.cat([x, x + 1]).to(opsmith.float16)
        opsmith.topk(x, 1)
    library = choose(recorder.yaml())
    assert {"cat", "add.Scalar", "to.dtype", "topk"} <= names(library)
    assert names(library) == {
        f"{call.schema.name}.{call.schema.overload}".rstrip(".") for call in log
    }
    assert library.selection.computed_dtypes == ("float16", "float32")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "1:1: error: the selection is empty"),
        ("- exp", "1:1: error: a selection must be a mapping"),
        ("ops: [exp]", "the key 'version' is missing"),
        ("version: 1", "the key 'ops' is missing"),
        ("version: 2\nops: []", "1:10: error: unknown format version '2'"),
        ("version: 1\nops: [sofmax]", "2:7: error: no built-in op is named 'sofmax'.*'softmax'"),
        ("version: 1\nops: [[exp]]", "2:7: error: expected text"),
        ("version: 1\nops: []\ndtypes: [float]", "3:10: error: unknown dtype 'float'"),
        ("version: 1\nops: []\ngradient: true", "3:1: error: unknown key.*'gradients'"),
    ],
)
def test_a_mistake_is_reported_at_its_place(choose, content, message):
    with pytest.raises(SchemaError) as raised:
        choose(content)
    assert re.search(f"list0.yaml:.*{message}", str(raised.value), re.DOTALL)
