"""The snippets and the picture of docs/observers.md."""

import re
import shutil
import sys
from xml.etree import ElementTree

import pytest

from tests.cli.running import ROOT, run

PAGE = (ROOT / "docs/observers.md").read_text()


def snippets(language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))


def text_in(picture):
    return sorted(item.text for item in ElementTree.parse(picture).iterfind(".//{*}text"))


def calls_in(table):
    return sorted(line.split()[:2] for line in table.splitlines())


def test_the_session_makes_the_page_s_table_and_picture(tmp_path):
    save = '>>> _ = Path("table.txt").write_text(profiler.table())\n'
    (tmp_path / "session.txt").write_text(snippets("pycon") + save)
    run(sys.executable, "-m", "doctest", "session.txt", cwd=tmp_path)
    (table,) = re.findall(r"^```\n(op .*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    assert calls_in((tmp_path / "table.txt").read_text()) == calls_in(table)
    if not shutil.which("dot"):
        pytest.skip("needs Graphviz")
    run("sh", "-c", snippets("sh"), cwd=tmp_path)
    assert text_in(tmp_path / "calls.svg") == text_in(ROOT / "docs/observers.svg")


def test_the_cpp_program_counts_casts_and_prints_a_table(tmp_path):
    (tmp_path / "page.cpp").write_text(
        "#include <opsmith/opsmith.h>\n#include <iostream>\n"
        f"namespace os = opsmith;\nint main() {{\n{snippets('cpp')}}}\n"
    )
    line = "g++ -std=c++20 $(opsmith config --cflags) page.cpp $(opsmith config --libs)"
    run("sh", "-c", line, cwd=tmp_path)
    output = run("./a.out", cwd=tmp_path).stdout
    assert output.startswith("2 casts\nop ")
    assert re.search(r"^mm +1 ", output, re.MULTILINE)
