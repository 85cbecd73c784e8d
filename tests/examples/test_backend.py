"""The back end from outside, and its page. Registering is for good, so each has its own process."""

import re
import shutil
import sys

import pytest

from tests.cli.running import PACKAGE, ROOT, run
from tests.ops.support.cases import CASES

EXAMPLE = ROOT / "examples/backend"
PAGE = (ROOT / "docs/back-ends.md").read_text()


def snippets(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """A copy of the example outside the tree, built with the page's line."""
    folder = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("backend") / "toy")
    run("sh", "-c", snippets("sh")[0], cwd=folder)
    return folder


def test_the_toy_passes_the_shared_cases(toy):
    command = snippets("sh")[1].split("tools/env python")[1].split()
    done = run(sys.executable, *command, "-v", cwd=ROOT, PYTHONPATH=f"{PACKAGE.parent}:{toy}")
    assert len(re.findall(r"\[.*toy.*\] PASSED", done.stdout)) == len(CASES)


def test_the_page_s_session_prints_what_it_shows(toy):
    (toy / "session.txt").write_text(*snippets("pycon"))
    run(sys.executable, "-m", "doctest", "session.txt", cwd=toy)


def test_the_page_s_code_is_the_example_s():
    source = " ".join((EXAMPLE / "toy.cpp").read_text().split())
    assert [" ".join(snippet.split()) in source for snippet in snippets("cpp")] == [True, True]


def test_the_kernel_serves_its_op_and_the_fallback_the_others(toy):
    program = """
import opsmith, toy
x = opsmith.randn(3, 3).to("toy")
for op in (opsmith.mm, opsmith.mul):
    with opsmith.observe() as calls:
        op(x, x.transpose(0, 1))
    print([str(c.arguments[0].device) for c in calls if c.schema.name == op.__name__])
"""
    output = run(sys.executable, "-c", program, cwd=toy).stdout
    assert output.splitlines() == ["['toy:0']", "['toy:0', 'cpu']"]


def test_mistakes_are_exceptions(toy):
    program = """
import importlib, pytest, opsmith, toy
with pytest.raises(ValueError, match="there is one toy, so toy:1 is none"):
    opsmith.zeros(2, device="toy:1")
with pytest.raises(RuntimeError, match="toy cannot run the gradient of a formula"):
    opsmith.ones(1, device="toy").requires_grad_().sigmoid().backward()
with pytest.raises(ImportError, match='the name "toy" is taken'):
    importlib.reload(toy)
"""
    run(sys.executable, "-c", program, cwd=toy)
