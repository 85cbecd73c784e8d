"""Keeps a user's text as text in each language that is generated."""

import re

_CPP_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}
_CODE_SPAN = re.compile(r"(?<!`)(`[^`]+`)(?!`)")


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def cpp_string(text: str) -> str:
    def escape(byte: int) -> str:
        character = chr(byte)
        is_plain = character.isascii() and character.isprintable()
        return _CPP_ESCAPES.get(character, character if is_plain else f"\\{byte:03o}")

    # Two question marks could start a trigraph.
    return '"' + re.sub(r"\?(?=\?)", r"?\\", "".join(map(escape, text.encode()))) + '"'


def cpp_comment(text: str) -> str:
    line = one_line(text)
    # At the end of a line, either would join the next line to the comment.
    return f"{line}." if line.endswith(("\\", "??/")) else line


def python_docstring(text: str) -> str:
    return '"""' + one_line(text).replace("\\", "\\\\").replace('"', '\\"') + '"""'


def markdown(text: str) -> str:
    """One paragraph, in which only `code spans` keep their meaning."""
    parts = _CODE_SPAN.split(one_line(text))
    parts[::2] = (re.sub(r"([\\`*_\[\]<>&|#~$])", r"\\\1", part) for part in parts[::2])
    return re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", "".join(parts))


def markdown_code(text: str) -> str:
    line = one_line(text)
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    padding = " " if "`" in line else ""
    return f"{fence}{padding}{line}{padding}{fence}"
