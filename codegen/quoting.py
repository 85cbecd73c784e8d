"""Keeps a user's text as text in each language that is generated."""

import re

# For each byte of UTF-8.
_CPP_ESCAPES = {byte: f"\\{byte:03o}" for byte in (*range(0x20), *range(0x7F, 0x100))}
_CPP_ESCAPES |= {ord("\n"): "\\n", ord("\t"): "\\t"}
_TRIGRAPH = re.compile(r"\?(?=\?)")
_MARKUP = re.compile(r"([\\`*_\[\]<>&|#~$])")
_BLOCK_MARK = re.compile(r"^(\d*)([-+=.)])")
_CODE_SPAN = re.compile(r"(?<!`)(`[^`]+`)(?!`)")


def one_line(text: str) -> str:
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in text)
    return " ".join(text.split())


def cpp_string(text: str) -> str:
    text = text.replace("\\", "\\\\").replace('"', '\\"')
    if not (text.isascii() and text.isprintable()):
        text = text.encode().decode("latin-1").translate(_CPP_ESCAPES)
    return '"' + (_TRIGRAPH.sub(r"?\\", text) if "??" in text else text) + '"'


def cpp_comment(text: str) -> str:
    line = one_line(text)
    # At the end of a line, either would join the next line to the comment.
    return f"{line}." if line.endswith(("\\", "??/")) else line


def python_docstring(text: str) -> str:
    return '"""' + one_line(text).replace("\\", "\\\\").replace('"', '\\"') + '"""'


def markdown(text: str) -> str:
    """One paragraph, in which only `code spans` keep their meaning."""
    parts = _CODE_SPAN.split(one_line(text))
    parts[::2] = (_MARKUP.sub(r"\\\1", part) for part in parts[::2])
    return _BLOCK_MARK.sub(r"\1\\\2", "".join(parts))


def markdown_code(text: str) -> str:
    line = one_line(text)
    if "`" not in line:
        return f"`{line}`"
    fence = "`" * (max(map(len, re.findall("`+", line))) + 1)
    return f"{fence} {line} {fence}"
