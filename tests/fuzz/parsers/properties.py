"""Any input gives a result or a report. libFuzzer itself watches the time and the memory."""

import ast
import re
from functools import cache

from codegen import SchemaError, load_library, render
from codegen.selection import select

from .seeds import BUILTINS

_LONGEST_REPORT = 1 << 20


def check_schema(path):
    """Returns whether it was accepted."""
    try:
        library = load_library(path, BUILTINS)
    except SchemaError as error:
        _check_report(path, str(error))
        return False
    files = render(library)
    for text in files.values():
        text.encode()
    ast.parse(files["ops.pyi"])
    return True


def check_selection(path):
    try:
        library = select(whole_library(), [path])
    except SchemaError as error:
        _check_report(path, str(error))
        return False
    assert {op.entry for op in library.ops if not op.is_left_out} == library.selection.entries
    assert "float32" in library.selection.dtypes
    return True


@cache
def whole_library():
    return load_library(BUILTINS, None)


def _check_report(path, report):
    """Each mistake is in the user's own file, and what it quotes cannot drive a terminal."""
    assert re.match(rf"{re.escape(str(path))}:\d+:\d+: error: \S", report), report
    assert f"\n{BUILTINS}:" not in report, report
    assert len(report) < _LONGEST_REPORT
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f]", report), repr(report)
    report.encode()
