"""The manual's snippets run, and the ops that it names exist."""

import doctest
import re
from pathlib import Path

import pytest

import opsmith

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "name",
    [
        "README.md",
        *(
            f"docs/{page}.md"
            for page in (
                "python",
                "embedding",
                "gradients",
                "training",
                "quantization",
                "cuda",
                "selective-builds",
            )
        ),
    ],
)
def test_the_manuals_snippets_print_what_it_shows(name):
    if name == "docs/cuda.md" and not opsmith.cuda.is_available():
        pytest.skip("needs cuda")
    page = ROOT / name
    # A fence becomes a blank line, which ends an example and keeps the line numbers.
    text = re.sub(r"^```.*$", "", page.read_text("utf-8"), flags=re.MULTILINE)
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    results = doctest.DocTestRunner().run(examples)
    assert results.attempted > 0
    assert results.failed == 0


def test_the_tables_of_other_libraries_names_lead_to_our_ops():
    lines = (ROOT / "docs/nnlib-ngraph.md").read_text("utf-8").splitlines()
    rows = [line.split(" | ") for line in lines if line.startswith("| `")]
    cells = (theirs if ours == "the same" else ours for theirs, ours, *_ in rows)
    named = {name for cell in cells for name in re.findall(r"`(\w+)`", cell)}
    assert len(named) > 90
    assert named <= {schema.name for schema in opsmith.schemas()}
