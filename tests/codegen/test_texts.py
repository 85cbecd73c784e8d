"""What a schema says in a `doc`, a default, a `require` or an `instead` stays text everywhere."""

import ast
import json
import pydoc
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from opsmith._codegen import SchemaError, load_library, render

import opsmith

TEXTS = {
    "quotes": 'a "b" \'c\' """ \'\'\' "',
    "backslashes": r"\n \x \u12 \N{x} \\ \l \G" + " \\",
    "comments": "*/ /* // entry: quotes #error",
    "trigraphs": "??= ??( ??? ??/",
    "templates": "{{ 7 * 7 }} {% raw %} {# } %s %d {0}",
    "markdown": "# a | b ``` *c* _d_ [e](f) ![g](h) ~~i~~ $j$ `",
    "html": "<script>a</script> <!-- &amp; &#60; ]]>",
    "lines": "a\n#error b\\\n\tc",
    "unicode": "é ß 名 😀 a\u0301",
}
# Only a doc can hold these: an expression refuses them.
INVISIBLE = "a\u202eb\u2028c\x85d\u200be\xa0f"


def literal(text):
    return json.dumps(text, ensure_ascii=False)


def one_line(text):
    return " ".join(text.split())


def entries():
    for name, text in TEXTS.items():
        yield {
            "func": f"{name}(Tensor x, str text={literal(text)}, str other='') -> Tensor",
            "doc": text,
            "autocast": "banned",
            "instead": f"{text}::softmax",
            "require": f"text == {literal(text)}",
            "composite": "x + 1",
        }
    yield {
        "func": f"formula(Tensor x, str text={literal(TEXTS['trigraphs'])}) -> Tensor",
        "doc": INVISIBLE,
        "autocast": "none",
        "dtypes": "float32",
        "require": f"(x > 0 if text != {literal(TEXTS['quotes'])} else x < 9)",
        "pointwise": f"x if text != {literal(TEXTS['backslashes'])} else x",
        "grad": "none",
    }


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("schema") / "ops.yaml"
    text = json.dumps({"version": 1, "namespace": "texts", "ops": [*entries()]}, ensure_ascii=False)
    path.write_text(text.replace("\u2028", r"\u2028").replace("\x85", r"\x85"), "utf-8")
    return path


@pytest.fixture(scope="module")
def files(source, builtin_schema):
    return render(load_library(source, builtin_schema))


@pytest.fixture(scope="module")
def texts(source, build):
    # Standard C++ before 2017 had trigraphs, and a user may still ask for them.
    return build(source, flags="-O0 -trigraphs -Werror=trigraphs -Werror=comment")


each_text = pytest.mark.parametrize(("name", "text"), TEXTS.items(), ids=TEXTS)
X = opsmith.ones([2])


@each_text
def test_it_comes_back_from_the_library(texts, name, text):
    function = getattr(texts, name)
    with opsmith.observe() as calls:
        assert function(X).tolist() == [2, 2]
    (call,) = (each for each in calls if each.schema.library == "texts")
    assert (call.arguments[1], call.schema.doc) == (text, text)
    assert literal(text) in call.schema.signature
    shown = pydoc.render_doc(function, renderer=pydoc.plaintext)
    assert one_line(text) in one_line(shown)


@each_text
def test_errors_quote_it(texts, name, text):
    function = getattr(texts, name)
    with pytest.raises(ValueError, match=re.escape(f"expected text == {literal(text)}, but")):
        function(X, "another")
    with opsmith.autocast(opsmith.float16), pytest.raises(RuntimeError, match=re.escape(text)):
        function(X)


def test_a_formula_s_texts_come_back(texts):
    with pytest.raises(ValueError, match=re.escape(literal(TEXTS["quotes"]))):
        texts.formula(-X)
    assert opsmith.schemas(texts)[-1].doc == INVISIBLE


def test_no_generated_file_holds_an_invisible_character(files):
    assert {c for text in files.values() for c in text if not c.isprintable()} == {"\n"}


@each_text
def test_it_is_the_docstring_of_the_stub(files, name, text):
    (stub,) = (
        node for node in ast.parse(files["ops.pyi"]).body if getattr(node, "name", 0) == name
    )
    assert (ast.get_docstring(stub), len(stub.body)) == (one_line(text), 1)


@each_text
def test_it_is_plain_text_in_the_reference(files, name, text):
    section = files["ops.md"].split(f"\n## {name}\n\n")[1].split("\n## ")[0]
    signature, doc, facts = section.strip().split("\n\n")
    assert re.sub(r"\\(.)", r"\1", doc) == one_line(text)
    assert not set(re.sub(r"\\.", "", doc)) & set("`*_[]<>&|#~$\\")
    # A code span ends at the first run of as many backticks as it began with.
    span = r"(?<!`)(`+)(?!`) ?(.+?) ?(?<!`)\1(?!`)"
    assert literal(text) in re.match(span, signature)[2]
    assert re.findall(span, facts)[1][1] == one_line(f"{text}::softmax")


def test_it_is_a_string_in_the_descriptions(texts):
    described = map(json.loads, opsmith._native.descriptions("texts"))
    for text, op in zip(TEXTS.values(), described, strict=False):
        assert op["arguments"][1]["default"] == ["literal", text]
        assert (op["instead"], op["checks"][0][0]) == (
            f"{text}::softmax",
            f"text == {literal(text)}",
        )


def call_twice(function, text):
    """The text is an argument of the first call, and in the error of the second."""
    function(X, other=text)
    with pytest.raises(ValueError, match="expected") as raised:
        function(X, "another")
    return str(raised.value)


def strings_in(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [each for item in items for each in strings_in(item)]
    return [value] if isinstance(value, str) else []


@each_text
def test_it_is_a_string_in_a_trace(texts, name, text):
    with opsmith.Profiler() as profiler:
        error = call_twice(getattr(texts, name), text)
    strings = strings_in(json.loads(profiler.chrome_trace()))
    assert error in strings
    assert any(text in each or literal(text) in each for each in strings if each != error)


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
@each_text
def test_it_is_a_label_in_a_picture(texts, name, text):
    with opsmith.CallGraph() as graph:
        error = call_twice(getattr(texts, name), text)
    drawn = subprocess.run(
        ["dot", "-Tsvg"], input=graph.dot().encode(), capture_output=True, check=True
    )
    assert drawn.stderr == b""
    labels = ElementTree.fromstring(drawn.stdout).iterfind(".//{*}text")
    shown = "".join("".join(label.text for label in labels).split())
    assert "".join(error.split())[:60] in shown
    assert any(
        "".join(each.split())[:20] in shown.partition("other")[2] for each in (text, literal(text))
    )


@pytest.mark.parametrize("escape", [r"\0", r"\x1b", r"\u202e"])
def test_an_expression_refuses_a_control_character(load, schema, escape):
    test = f'text == "{escape}"'
    with pytest.raises(SchemaError, match="the text holds a control character"):
        load(schema(f"- func: f(str text) -> bool\n  autocast: none\n  composite: {test}"))
