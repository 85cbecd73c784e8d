"""The generated files: stable, rewritten only where they changed, and true to users' text."""

import os
import re
import subprocess
import sys
from importlib.util import cache_from_source
from pathlib import Path

import pytest
from opsmith._codegen import SchemaError, entry_at, load_library, render, templating, write_files
from opsmith._codegen.primitives import PRIMITIVES

import opsmith

ROOT = Path(__file__).parents[2]
FEATURES = Path(__file__).parent / "library/ops.yaml"
TEXT = FEATURES.read_text("utf-8")


@pytest.mark.parametrize(
    ("other", "usual"),
    [
        ("lower_precision_fp", "fp16"),
        ("set-dtype", "set_dtype"),
        ("fp32_set_opt_dtype", "set_dtype"),
    ],
)
def test_a_policy_may_be_spelled_as_in_pytorch(load, other, usual):
    respelled = TEXT.replace(f"autocast: {usual}", f"autocast: {other}")
    assert respelled != TEXT
    assert render(load(respelled)) == render(load(TEXT))


def test_output_does_not_depend_on_the_hash_seed(tmp_path):
    for seed in "12":
        command = [sys.executable, "-m", "opsmith", "gen", FEATURES, "-o", tmp_path / seed]
        subprocess.run(command, check=True, env={**os.environ, "PYTHONHASHSEED": seed})
    first, second = ({p.name: p.read_bytes() for p in (tmp_path / s).glob("*.*")} for s in "12")
    assert "cpu_0.cpp" in first
    assert first == second


def test_editing_a_formula_rewrites_one_kernel_file_of_each_back_end(load, tmp_path):
    output = tmp_path / "generated"
    write_files(output, render(load(TEXT), shards=4))
    for path in output.glob("*.*"):
        os.utime(path, (0, 0))
    edited = "# A comment moves every line.\n" + TEXT.replace(
        "amax(x) - amin(x)", "amax(x) + amin(x)"
    )
    write_files(output, render(load(edited), shards=4))
    rewritten = [path.name for path in output.glob("*.*") if path.stat().st_mtime != 0]
    assert sorted(name.partition("_")[0] for name in rewritten) == ["cpu", "cuda"]


def test_a_failed_write_leaves_every_file_as_it_was(tmp_path):
    write_files(tmp_path, {"a.h": "old", "blocker": "a file"})
    with pytest.raises(FileExistsError):
        write_files(tmp_path, {"a.h": "new", "blocker/b.h": "new"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "a.h": "old",
        "blocker": "a file",
    }


def test_generated_lines_lead_back_to_their_entry(load):
    library = load(TEXT)
    text = render(library)["ops_0.cpp"]
    line = text[: text.index("::features::cpu::shift")].count("\n") + 1
    assert entry_at(library, text, line).signature.name == "shift"
    assert entry_at(library, text, 1) is None


def test_a_compiled_template_is_kept_until_it_is_stale_or_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "pycache_prefix", str(tmp_path))
    cache, template = Path(cache_from_source(templating.__file__)).parent, tmp_path / "a.j2"

    def fill():
        return templating.Environment(tmp_path).get_template("a.j2").render(n=3)

    template.write_text("{% macro twice(a, b=2) %}{{ a * b }}{% endmacro %}{{ twice(n) }}")
    assert fill() == "6"  # there is no folder to keep it in
    cache.mkdir(parents=True)
    assert fill() == "6"
    (kept,) = cache.glob("*.j2c")
    os.utime(kept, (0, 0))
    assert (fill(), kept.stat().st_mtime) == ("6", 0)
    kept.write_bytes(kept.read_bytes()[:20])
    assert fill() == "6"
    template.write_text("{{ n.real }}{{ 1 if n > 3 }}")
    assert fill() == "3"


def test_internal_ops_come_last_in_the_reference(load, schema):
    entry = "- {{func: {}(Tensor x) -> Tensor, autocast: none, composite: x}}\n"
    reference = render(load(schema("".join(map(entry.format, ("z", "_part", "a"))))))["ops.md"]
    headings = re.findall(r"^##.*", reference, re.MULTILINE)
    assert headings == ["## a", "## z", "## Internal ops", r"### \_part"]


def test_an_op_with_the_name_of_a_type_leaves_the_stub_s_types_alone(load, schema):
    entries = """
    - {func: 'str(Tensor x) -> Tensor', autocast: none, composite: x}
    - {func: 'tuple(Tensor x) -> Tensor', autocast: none, composite: x}
    - func: z(Tensor x, str s, Dimname n) -> (Tensor, Tensor)
      autocast: none
      composite: (x, x)
    """
    stub = {}
    exec(render(load(schema(entries)))["ops.pyi"], stub)
    hints = stub["z"].__annotations__
    assert (hints["s"], hints["n"]) == (str, str)
    assert hints["return"] == tuple[opsmith.Tensor, opsmith.Tensor]


def test_the_committed_reference_is_current():
    reference = render(load_library(ROOT / "ops.yaml", None))["ops.md"]
    committed = (ROOT / "docs/ops.md").read_text("utf-8")
    assert committed == reference, "run: cp build/generated/ops.md docs/ops.md"


def test_every_builtin_op_has_a_doc():
    assert [schema.signature for schema in opsmith.schemas() if not schema.doc] == []


def test_the_manual_s_schemas_and_its_sample_mistake_are_real(load):
    manual = (ROOT / "docs/schema.md").read_text("utf-8")
    schemas = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    names = [load(text).ops[0].signature.name for text in schemas]
    assert names == ["swiglu", "soft_pool", "attend"]
    with pytest.raises(SchemaError) as raised:
        load(schemas[0].replace("sigmoid", "sigmod"))
    assert "ops.yaml" + str(raised.value).split("ops.yaml")[1] in manual
    assert [name for name in PRIMITIVES if f"`{name}`" not in manual] == []
