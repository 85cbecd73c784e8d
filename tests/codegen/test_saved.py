"""Schemas and selections as people save and type them: the same result, or the cause."""

import codecs
import json
from pathlib import Path

import pytest
import yaml
from opsmith._codegen import SchemaError, load_library, render
from opsmith._codegen.selection import select

import opsmith

FUNC = 'mix(Tensor x, Tensor y, str mode="a") -> Tensor'
FORMULA = 'x * 2 - y if mode == "a" else y'
SCHEMA = f"""\
version: 1
namespace: demo
ops:
  # Café
  - func: {FUNC}
    doc: The “naïve” way.
    autocast: fp16
    dtypes: [float32, float64]
    in_place: true
    pointwise: {FORMULA}
"""
SELECTION = """\
version: 1
dtypes: [float32, float64]
gradients: true
ops:
  # Café
  - exp
  - add.Tensor
"""


def replacing(old, new):
    def change(text):
        assert old in text
        return text.replace(old, new)

    return change


def encoded(encoding, mark=b""):
    return lambda text: mark + text.replace("\n", "\r\n").encode(encoding)


HARMLESS = {
    "UTF-8 with a mark": encoded("utf-8-sig"),
    "UTF-16": encoded("utf-16"),
    "UTF-16 big-endian": encoded("utf-16-be", codecs.BOM_UTF16_BE),
    "UTF-32": encoded("utf-32"),
    "UTF-32 big-endian": encoded("utf-32-be", codecs.BOM_UTF32_BE),
    **{
        f"{name} without a mark": encoded(name)
        for name in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
    },
    **{
        f"lines that end in {end!a}": replacing("\n", end)
        for end in ("\r\n", "\r", "\r\r\n", "\x85", "\u2028", " \t \n", "\n\t\n")
    },
    "no last line break": str.rstrip,
    "a tab after a colon": replacing(": ", ":\t"),
    "a tab in a list": replacing(", float64", ",\tfloat64"),
    "a last comma": replacing("float64]", "float64,]"),
    "all indented": lambda text: "  " + text.replace("\n", "\n  "),
    "dashes under their key": replacing("\n  ", "\n"),
    "document markers": lambda text: f"%YAML 1.2\n---\n{text}...\n",
    "empty documents": lambda text: f"---\n---\n{text}---\n# the end\n",
    "a quoted version": replacing("version: 1", 'version: "1"'),
    "True": replacing("true", "True"),
    "JSON": lambda text: json.dumps(yaml.safe_load(text)),
    "JSON with tabs": lambda text: json.dumps(yaml.safe_load(text), indent="\t"),
    "a narrow dump": lambda text: yaml.safe_dump(yaml.safe_load(text), width=20),
}
HARMLESS_IN_SCHEMAS = {
    f"{key} {name}": replacing(value, write(value))
    for key, value in (("signature", FUNC), ("formula", FORMULA))
    for name, write in {
        "in single quotes": lambda text: f"'{text}'",
        "in double quotes": json.dumps,
        "on the next line": lambda text: f"\n      {text}",
        "over several lines": lambda text: text.replace(" ", "\n      "),
        "folded": lambda text: f">\n {text}".replace(" ", "\n      "),
        "literal": lambda text: f"|\n {text}".replace(" ", "\n      "),
        "literal, with blank lines": lambda text: f"|+\n      {text}\n\n",
        "with a comment": lambda text: f"{text}  # it's so",
    }.items()
}

NO_BREAK_SPACE = "U+00A0 NO-BREAK SPACE"
HARMFUL = {
    "cp1252": (encoded("cp1252"), "not valid UTF-8"),
    "Mac Roman": (encoded("mac-roman"), "not valid UTF-8"),
    "half a character of UTF-16": (lambda text: text.encode("utf-16")[:-1], "not valid UTF-16"),
    "tabs that indent": (replacing("\n  ", "\n\t"), "a tab is used to indent"),
    "a tab after a dash": (replacing("- ", "-\t"), "a tab is used to indent"),
    "no-break spaces that indent": (replacing("\n  ", "\n\xa0\xa0"), NO_BREAK_SPACE),
    "a no-break space after a colon": (replacing("dtypes: ", "dtypes:\xa0"), NO_BREAK_SPACE),
    "a space of no width": (replacing("dtypes", "dtypes\u200b"), "U+200B ZERO WIDTH SPACE"),
    "a wide colon": (replacing("dtypes:", "dtypes\uff1a"), "U+FF1A FULLWIDTH COLON"),
    "curly quotes": (replacing("float32", "“float32”"), "U+201C LEFT DOUBLE QUOTATION MARK"),
    "dashes for hyphens": (replacing("  - ", "  \u2013 "), "U+2013 EN DASH"),
    "Ctrl-Z at the end": (lambda text: f"{text}\x1a", "control character U+001A"),
    "a Markdown fence": (lambda text: f"```yaml\n{text}```\n", "a Markdown fence is not YAML"),
    "a merge conflict": (replacing("ops:", "<<<<<<< HEAD\nops:"), "a merge conflict"),
    "two documents": (lambda text: f"{text}---\n{text}", "is one YAML document"),
    "two files joined": (lambda text: text + text, "duplicate key 'ops'"),
    "a capital in a key": (replacing("version", "Version"), "did you mean 'version'?"),
    "no space after a colon": (replacing("version: 1", "version:1"), "a space after ':'"),
    "1.0": (replacing("version: 1", "version: 1.0"), "unknown format version '1.0'"),
    "Float32": (replacing("float32", "Float32"), "did you mean 'float32'?"),
    "torch.float32": (replacing("float32", "torch.float32"), "did you mean 'float32'?"),
    "TRUE": (replacing("true", "TRUE"), "did you mean 'True'?"),
    **{word: (replacing("true", word), "use one of true, false") for word in ("yes", "on", "1")},
}
HARMFUL_IN_SCHEMAS = {
    "FP16": (replacing("fp16", "FP16"), "did you mean 'fp16'?"),
    "tensor": (replacing("(Tensor", "(tensor"), "did you mean 'Tensor'?"),
    "a no-break space in a signature": (replacing("Tensor y", "Tensor\xa0y"), NO_BREAK_SPACE),
    "a no-break space in a formula": (replacing("x * 2", "x\xa0* 2"), NO_BREAK_SPACE),
    "an arrow": (replacing("->", "\u2192"), "U+2192 RIGHTWARDS ARROW"),
    "curly quotes in a default": (replacing('="a"', "=“a”"), "U+201C"),
    "curly quotes in a formula": (replacing(' "a"', " “a”"), "U+201C"),
    "a minus sign": (replacing("2 - y", "2 \u2212 y"), "U+2212 MINUS SIGN"),
    "a colon in a doc": (replacing("way.", "way: this."), "quote text that holds ': '"),
    "a backslash in a doc": (replacing("The “naïve” way.", r'"\sum x"'), "use single quotes"),
    "a hash in a default": (replacing('="a"', '="a #1"'), "YAML ends a line at ' #'"),
    "a comment in a literal formula": (
        replacing(FORMULA, f"|\n      {FORMULA}  # it's\n      + 1"),
        "a comment inside an expression",
    ),
    "commas in braces": (replacing("in_place: true", "let: {a: pow(x, y)}"), "needs quotes"),
    "commas in brackets": (replacing("in_place: true", "require: [pow(x, y)]"), "needs quotes"),
}


@pytest.fixture(scope="module")
def whole():
    return load_library(Path(opsmith.__file__).parent / "ops.yaml", None)


@pytest.fixture
def choose(whole, tmp_path):
    def choose(content):
        path = tmp_path / "list.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return select(whole, [path]).selection

    return choose


@pytest.mark.parametrize("way", HARMLESS | HARMLESS_IN_SCHEMAS)
def test_a_schema_gives_the_same_files(load, way):
    change = (HARMLESS | HARMLESS_IN_SCHEMAS)[way]
    assert render(load(change(SCHEMA))) == render(load(SCHEMA))


@pytest.mark.parametrize("way", HARMLESS)
def test_a_selection_selects_the_same(choose, way):
    assert vars(choose(HARMLESS[way](SELECTION))) == vars(choose(SELECTION))


@pytest.mark.parametrize("way", HARMFUL | HARMFUL_IN_SCHEMAS)
def test_a_schema_is_refused_with_the_cause(load, way):
    change, cause = (HARMFUL | HARMFUL_IN_SCHEMAS)[way]
    with pytest.raises(SchemaError) as raised:
        load(change(SCHEMA))
    assert cause in str(raised.value)


@pytest.mark.parametrize("way", HARMFUL)
def test_a_selection_is_refused_with_the_cause(choose, way):
    change, cause = HARMFUL[way]
    with pytest.raises(SchemaError) as raised:
        choose(change(SELECTION))
    assert cause in str(raised.value)


@pytest.mark.parametrize("way", ["UTF-16", "UTF-8 with a mark", r"lines that end in '\r'"])
def test_a_mistake_keeps_its_place(load, way):
    with pytest.raises(SchemaError, match=r"ops\.yaml:10:24: error: unknown name 'z'"):
        load(HARMLESS[way](SCHEMA.replace("- y", "- z")))


def test_a_wrong_byte_is_reported_at_its_place(load):
    with pytest.raises(SchemaError, match=r"ops\.yaml:4:8: error: the file is not valid UTF-8"):
        load(SCHEMA.encode("cp1252"))
