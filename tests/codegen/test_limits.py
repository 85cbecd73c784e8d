"""Files that would take unbounded time or memory are refused by name, under a cap on memory."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from opsmith._codegen import consistency, document, formula, parse_signature, source, syntax
from opsmith._codegen.signature import MAX_ARGUMENTS
from past_limits import SCHEMAS, SELECTIONS, listed, op

ROOT = Path(__file__).parents[2]

# Answers each line of its input with a report. It imports no native code, which would take
# address space of its own.
CHECKER = """\
import json, resource, sys
from pathlib import Path
from codegen import SchemaError, load_library, render
from codegen.selection import select

resource.setrlimit(resource.RLIMIT_AS, (384 << 20,) * 2)
builtins, whole = Path("ops.yaml"), None
for kind, path in map(json.loads, sys.stdin):
    try:
        if kind == "schema":
            render(load_library(Path(path), builtins))
        else:
            whole = whole or load_library(builtins, None)
            select(whole, [Path(path)])
        report = "accepted"
    except SchemaError as error:
        report = str(error)
    print(json.dumps(report), flush=True)
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("limits") / "large.yaml"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CHECKER], cwd=ROOT, **pipes) as checker:

        def report(kind, text):
            path.write_text(text, "utf-8")
            print(json.dumps([kind, str(path)]), file=checker.stdin, flush=True)
            answer = checker.stdout.readline()
            assert answer, "the checker has died, in this case or an earlier one"
            return json.loads(answer).replace(str(path), path.name)

        yield report


@pytest.mark.parametrize(
    ("kind", "name"),
    [*(("schema", name) for name in SCHEMAS), *(("selection", name) for name in SELECTIONS)],
)
def test_a_file_past_a_limit_is_refused(report, kind, name):
    make, pattern = (SCHEMAS if kind == "schema" else SELECTIONS)[name]
    text = report(kind, make())
    assert re.match(r"large.yaml:\d+:\d+: error: ", text)
    assert re.search(pattern, text, re.DOTALL)
    assert len(text) < 100_000


def test_a_formula_at_the_depth_limit_is_accepted(load, schema):
    (deepest,) = load(schema(op("f", " + ".join("x" * 200)))).ops
    assert len(deepest.body.loops[0].elements.steps) == 200


def test_an_op_at_the_limits_of_arguments_and_lets_is_accepted(load, schema):
    arguments = f"{listed('Tensor x{}', 16)}, {listed('float a{}', 16)}"
    body = listed("x{0} * a{0}", 16, " + ")
    (widest,) = load(schema(op("f", body, arguments, lets=["x0"] * 256))).ops
    assert len(widest.body.variants[0].tensors) == len(widest.body.variants[0].scalars) == 16


@pytest.mark.parametrize(
    "figure",
    [
        f"{source.MAX_FILE_BYTES >> 20} MiB and {source.MAX_LINES:,} lines",
        f"{document.MAX_NODES:,} nodes",
        f"{document.MAX_NESTING} levels",
        f"{syntax.MAX_DEPTH} levels",
        f"{syntax.MAX_LENGTH:,} characters",
        f"{MAX_ARGUMENTS} arguments, {parse_signature.MAX_RESULTS} results",
        f"{consistency.MAX_LETS} lets",
        f"{formula.MAX_OPERANDS} tensors",
        f"{formula.MAX_OUTPUTS} reductions",
        f"{formula.MAX_VARIANTS} outcomes",
    ],
)
def test_the_manual_states_the_limit(figure):
    assert figure in (ROOT / "docs/limits.md").read_text("utf-8")
