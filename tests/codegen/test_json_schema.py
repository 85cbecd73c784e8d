"""The JSON Schema for editors is current, and agrees with the loader."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from opsmith._codegen import SchemaError
from opsmith._codegen.json_schema import render_json_schema
from opsmith._codegen.keys import ENTRY_KEYS, TEST_KEYS

ROOT = Path(__file__).parents[2]
JSON_SCHEMA = json.loads(render_json_schema())
VALIDATOR = jsonschema.Draft7Validator(JSON_SCHEMA)
FILES = [
    ROOT / "ops.yaml",
    *(p for folder in ("examples", "tests", "tools") for p in (ROOT / folder).rglob("*.yaml")),
]
SCHEMAS = [
    path for path in FILES if re.search(r"^namespace:", path.read_text("utf-8"), re.MULTILINE)
]

ENTRY = {"func": "f(Tensor x) -> Tensor", "autocast": "none", "pointwise": "x"}
KERNELS = {"pointwise": None, "shape": "x.shape"}


def document(entry=(), **keys):
    """A key whose value is None is left out."""
    entry = {key: value for key, value in (ENTRY | dict(entry)).items() if value is not None}
    keys = {"version": 1, "namespace": "demo", "ops": [entry], **keys}
    return {key: value for key, value in keys.items() if value is not None}


RIGHT = [
    document(),
    document(version="1"),
    document(ops=[]),
    document({"autocast": "set-dtype", "func": "f(Tensor x, ScalarType? dtype=None) -> Tensor"}),
    document({"dtypes": "all", "in_place": False, "doc": 7}),
    document({"dtypes": ["integer", "float32"], "in_place": "true"}),
    document({"grad": {"x": 0}, "let": {"half": 0.5}, "require": ["x > 0"]}),
    document({"grad": "none", "require": "x > 0"}),
    document(KERNELS | {"kernels": {"cpu": "f", "cuda": "f"}}),
    document({"test": {"samples": "f(randn([2]))", "skip": "out", "tolerance": "1e-3"}}),
    document({"test": {"samples": ["f(rand([2]))"], "reference": "x", "tolerance": 0.01}}),
]
WRONG = [
    document(version=2),
    document(version=None),
    document(namespace="my ops"),
    document(namespace=None),
    document(ops=ENTRY),
    document(ops=["f"]),
    document(author="me"),
    document({"func": None}),
    document({"func": "f"}),
    document({"autocast": None}),
    document({"autocast": "fp8"}),
    document({"pointwise": None}),
    document({"pointwise": " "}),
    document({"pointwise": ["x"]}),
    document({"reduce": "sum(x)"}),
    document({"dtype": "all"}),
    document({"dtypes": []}),
    document({"dtypes": ["float32", "complex64"]}),
    document({"in_place": "maybe"}),
    document({"let": ["x"]}),
    document({"let": {"2x": "x"}}),
    document({"grad": {}}),
    document({"grad": {"x": ["grad"]}}),
    document(KERNELS | {"kernels": "f"}),
    document(KERNELS | {"kernels": {}}),
    document(KERNELS | {"kernels": {"gpu": "f"}}),
    document(KERNELS | {"kernels": {"any": "f", "cpu": "f"}}),
    document({"test": "f(randn([2]))"}),
    document({"test": {"sample": "f(randn([2]))"}}),
    document({"test": {"samples": []}}),
    document({"test": {"skip": ["gradients"]}}),
    document({"test": {"tolerance": 2}}),
    document({"test": {"tolerance": "loose"}}),
]


def test_it_is_a_valid_json_schema():
    jsonschema.Draft7Validator.check_schema(JSON_SCHEMA)


def test_the_published_one_is_current():
    published = (ROOT / "docs/ops.schema.json").read_text("utf-8")
    assert published == render_json_schema(), "run: opsmith schema > docs/ops.schema.json"


@pytest.mark.parametrize("path", SCHEMAS, ids=lambda path: str(path.relative_to(ROOT)))
def test_it_accepts_the_repository_s_schemas(path):
    VALIDATOR.validate(yaml.safe_load(path.read_text("utf-8")))


@pytest.mark.parametrize("content", RIGHT)
def test_it_accepts_what_the_loader_does(content, load):
    VALIDATOR.validate(content)
    assert len(load(json.dumps(content)).ops) == len(content["ops"])


@pytest.mark.parametrize("content", WRONG)
def test_it_rejects_what_the_loader_does(content, load):
    assert not VALIDATOR.is_valid(content)
    with pytest.raises(SchemaError):
        load(json.dumps(content))


def test_the_manual_names_every_key():
    manual = (ROOT / "docs/schema.md").read_text("utf-8")
    assert [key for key in (*ENTRY_KEYS, *TEST_KEYS) if f"`{key}`" not in manual] == []
