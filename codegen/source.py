"""Reads a file as text, however it was saved."""

import json
import re
from pathlib import Path

from .diagnostics import Location, MistakeError, SchemaError, Source

MAX_FILE_BYTES = 16 << 20
MAX_LINES = 500_000

NOT_TEXT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")

# All that YAML counts as one. With only one kind left, its lines and ours cannot differ.
_LINE_BREAKS = ("\r\n", "\r", "\x85", "\u2028", "\u2029")


def read_source(path: Path, what: str) -> Source:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SchemaError(f"{path}: error: cannot read the {what}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise SchemaError(f"{path}:1:1: error: a {what} may be at most 16 MiB")

    encoding = json.detect_encoding(data)  # YAML tells its encodings apart as JSON does
    text = _with_plain_breaks(data.decode(encoding, "replace"))
    if text.count("\n") > MAX_LINES:
        raise SchemaError(f"{path}:1:1: error: a {what} may have at most {MAX_LINES} lines")
    source = Source(str(path), tuple(line.rstrip(" \t") for line in text.split("\n")))
    try:
        data.decode(encoding)
    except UnicodeDecodeError as error:
        before = _with_plain_breaks(error.object[: error.start].decode(encoding, "replace"))
        message = f"the file is not valid {encoding.removesuffix('-sig').upper()}"
        raise MistakeError(_end_of(before, source), message, "save it as UTF-8") from None
    if control := NOT_TEXT.search(text):
        message = f"the control character U+{ord(control[0]):04X} is not allowed"
        raise MistakeError(_end_of(text[: control.start()], source), message, "remove it")
    return source


def _with_plain_breaks(text: str) -> str:
    for line_break in _LINE_BREAKS:
        text = text.replace(line_break, "\n")
    return text


def _end_of(prefix: str, source: Source) -> Location:
    return Location(source, prefix.count("\n"), len(prefix) - prefix.rfind("\n") - 1)
