"""The manual's snippets run."""

import doctest
import re
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs/python.md"


def test_the_manuals_snippets_print_what_it_shows():
    # A fence becomes a blank line, which ends an example and keeps the line numbers.
    text = re.sub(r"^```.*$", "", MANUAL.read_text(), flags=re.MULTILINE)
    examples = doctest.DocTestParser().get_doctest(text, {}, MANUAL.name, str(MANUAL), 0)
    results = doctest.DocTestRunner().run(examples)
    assert results.attempted > 0
    assert results.failed == 0
