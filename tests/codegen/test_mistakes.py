"""Each mistake is reported at its place. In these schemas, § stands just before that place."""

import re

import pytest
from opsmith._codegen import SchemaError

F = "f(Tensor x) -> Tensor"


def entry(func=F, **keys):
    keys = {"autocast": "none", **keys}
    lines = [f"  {key}: {value}" for key, value in keys.items() if value is not None]
    return "\n".join([f"- func: {func}", *lines]) + "\n"


def pointwise(formula, func=F, **keys):
    return entry(func, pointwise=formula, **keys)


def signature(func):
    return pointwise("x", func)


SIGNATURES = [
    (signature("f(§Tensr x) -> Tensor"), "unknown type 'Tensr'", "did you mean 'Tensor'?"),
    (signature("f(Tensor x §-> Tensor"), "expected ',' or ')', but found '->'", "reads like"),
    (signature("f(Tensor x)§"), "expected '->', but found the end", "reads like"),
    (signature("f(Tensor x, Tensor §x) -> Tensor"), "duplicate argument 'x'", "rename"),
    (signature("f(Tensor x, int n=§1.5) -> Tensor"), "default is float, but must be int", "int"),
    (signature("f(Tensor x, int n=§None) -> Tensor"), "default is None, but must be int", "'?'"),
    (signature("f(Tensor x, bool b=§1) -> Tensor"), "default is int, but must be bool", "bool"),
    (signature("f(Tensor x, bool b=§true) -> Tensor"), "unknown default 'true'", "'True'"),
    (signature("f(Tensor x, int n=§9223372036854775808) -> Tensor"), "64 bits", "float"),
    (signature("f(Tensor x, int a=1, int §b) -> Tensor"), "'b' has no default", "'*'"),
    (signature("f(Tensor x, §str[] s) -> Tensor"), "lists of str are not supported", "lists hold"),
    (signature("f(Tensor x, int[§0] s) -> Tensor"), "size is from 1 to 16", "int[]"),
    (signature("f(Tensor x) -> §Tensor(a)"), "no argument has the result's mark (a)", "mark"),
    (signature("f(Tensor x) -> (Tensor a, §Tensor a)"), "duplicate result 'a'", "rename"),
    (signature("f(Tensor x) -> §str"), "cannot return str", "Tensor"),
    (signature("§union(Tensor x) -> Tensor"), "'union' is a C++ keyword", "rename"),
    (signature("f(Tensor x, float §lambda) -> Tensor"), "'lambda' is a Python keyword", "rename"),
    (signature("f(Tensor x, Tensor §out) -> Tensor"), "'out' is taken by the out= form", "rename"),
    (signature(F) + signature("§" + F), "duplicate op 'f'", "line 4"),
    (signature(F) + signature("§f.b(Tensor x) -> Tensor"), "take the same types", "line 4"),
    (signature(F) + signature("§f_(Tensor x) -> Tensor"), "'f_' is derived from 'f'", "remove"),
]

KEYS = [
    (entry(**{"§pointwize": "x"}), "unknown key 'pointwize'", "did you mean 'pointwise'?"),
    (pointwise("x") + "  §pointwise: x\n", "duplicate key 'pointwise'", "line 6"),
    (pointwise("x") + "  §reduce: sum(x)\n", "two bodies", "keep one"),
    (entry().replace("func", "§func"), "the entry has no body", "pointwise"),
    (pointwise("x", autocast=None).replace("func", "§func"), "no 'autocast' key", "fp16"),
    (pointwise("x", autocast="§FP16"), "unknown autocast policy 'FP16'", "did you mean 'fp16'?"),
    (pointwise("x", autocast="§banned"), "must name the safe one", "instead"),
    (pointwise("x", autocast="banned", instead="§sofmax"), "unknown op 'sofmax'", "'softmax'"),
    (pointwise("x", autocast="banned", instead="§f"), "the banned one itself", ""),
    (pointwise("x", instead="§exp"), "only for banned ops", "remove"),
    (pointwise("x", autocast="§set_dtype"), "needs an optional 'dtype'", "ScalarType?"),
    (pointwise("x", autocast="§append_dtype"), "needs an overload that ends in a dtype", "add"),
    (pointwise("x", dtypes="[float32, §flaot64]"), "unknown dtype 'flaot64'", "'float64'"),
    (pointwise("x", infer="§rule"), "'infer' has no use with the body 'pointwise'", "remove"),
    (pointwise("§[x]"), "expected text, but found a list", "quote"),
    (entry(kernels="§{cpu: f}"), "the kernels need a shape rule", "'infer'"),
    (entry(kernels="{§gpu: f}", infer="r"), "unknown back end 'gpu'", "'cpu'"),
    (entry(kernels="{§any: f, cpu: g}"), "'any' serves every back end", "remove"),
    (entry(kernels="{cpu: §a.b}", infer="r", func="f(Tensor a) -> Tensor"), "C++ function", "'f'"),
    (entry("f(Tensor x) -> §bool", kernels="{cpu: f}"), "gives only new tensors", "any"),
    (pointwise("x").replace("  autocast", "§\tautocast"), "a tab is used to indent", "spaces"),
    (pointwise("§!!python/object x"), "YAML tags have no meaning", "remove"),
]

FORMULAS = [
    (pointwise("x + §y"), "unknown name 'y'", "x"),
    (pointwise('"x * 2 + §y"'), "unknown name 'y'", "x"),
    (pointwise(">-\n    x +\n    x * §y"), "unknown name 'y'", "x"),
    (pointwise("x", let="{unused: §y}"), "unknown name 'y'", "x"),
    (pointwise("a", let="{a: §b, b: x}"), "unknown name 'b'", "x"),
    (pointwise("x", let="{x: §2 * x}"), "the name 'x' is taken", "rename"),
    (pointwise("x * §sigmod(x)"), "unknown function 'sigmod'", "did you mean 'sigmoid'?"),
    (pointwise("x + §* 2"), "cannot read the expression", "Python"),
    (pointwise("§exp(x, x)"), "'exp' takes 1 argument", ""),
    (pointwise("x * (§1 / 0)"), "cannot compute this constant", "inf"),
    (pointwise("x * §9 ** 9 ** 9"), "cannot compute this constant", "inf"),
    (pointwise("§x << 2"), "this operator cannot be used here", "**"),
    (pointwise("§x > 0 and x < 1"), "do not work on elements", "'&'"),
    (pointwise("x if §x > 0 else -x"), "cannot take tensors here", "where(c, a, b)"),
    (pointwise("x * §w", "f(Tensor x, Tensor? w) -> Tensor"), "'w' may be None here", "is None"),
    (pointwise("x * §s", "f(Tensor x, str s) -> Tensor"), "expected a number", ""),
    (pointwise("§sum(x)"), "'sum' reduces, but this body is pointwise", "reduce:"),
    (pointwise("§softmax(x, 0)"), "'softmax' cannot be inlined", "composite"),
    (pointwise('§gelu(x, approximate="fast")'), "cannot inline 'gelu': it needs approximate", ""),
    (pointwise("§f(x)"), "the op calls itself: f -> f", "recursive"),
    (pointwise("§__import__('os')"), "unknown function '__import__'", ""),
    (pointwise("x", "f(Tensor x) -> (§Tensor, Tensor)"), "returns one new Tensor", "-> Tensor"),
    (pointwise("x", "f(Tensor x, Tensor[] §rest) -> Tensor"), "a list of tensors", "composite"),
    (pointwise("§where(x > 0 & x > 0, x, 0)"), "on numbers need integers", "parentheses"),
    (pointwise("§max(x, 0)"), "'max' cannot be inlined", "maximum(a, b)"),
    (pointwise("x", let="{unused: §sigmod(x)}"), "unknown function 'sigmod'", "'sigmoid'"),
    (signature("f(Tensor x, int? §reduction=None) -> Tensor"), "'reduction' is an int", "=1"),
    (signature("f(Tensor x, int §reduction=7) -> Tensor"), "'reduction' is an int", "=1"),
    (signature("f(Tensor x, ScalarType §dtype=long) -> Tensor"), "not among the op's dtypes", ""),
    (entry("f(Tensor x, int[] §axis) -> Tensor", reduce="sum(x)"), "would be ignored", "'dim'"),
    (entry(reduce="§x * 2"), "the formula reduces nothing", "sum"),
    (entry(reduce="§x - mean(x)"), "'x' is used outside a reduction", "composite"),
    (entry(reduce="§sum(x - mean(x))"), "needs two passes", "composite"),
    (entry("f(Tensor x, float §dim) -> Tensor", reduce="sum(x)"), "'dim' must be", "int[1]?"),
]

POOL = "f(Tensor x, int[2] kernel_size{}) -> Tensor"


def window(formula, more="", **keys):
    return entry(POOL.format(more), window=formula, **keys)


WINDOWS = [
    (entry(window="§sum(x)"), "needs 'int[N] kernel_size'", "how many dimensions"),
    (entry("f(Tensor x, int[] §kernel_size) -> Tensor", window="sum(x)"), "N is 1, 2 or 3", ""),
    (window("sum(x)", ", int[3] §stride"), "'stride' must be int[2], but is int[3]", "type"),
    (window("sum(x)", ", int §ceil_mode"), "'ceil_mode' must be bool, but is int", "type"),
    (window("sum(x)", ", int[2] §strides"), "'strides' would be ignored", "name it 'stride'"),
    (window("§x * 2"), "reduces nothing", "call sum, mean, amax, amin"),
    (window("§x - mean(x)"), "'x' is used outside a reduction", "composite"),
    (window("§prod(x)"), "a window has no 'prod'", "exp(sum(log(x)))"),
    (window("§sum(amin(x))"), "inside another", "composite"),
    (window("sum(x)", grad="{x: §grad}"), "can only be set to 'none'", "pointwise op"),
]

COMPOSITES = [
    (entry(composite="§lineer(x, x)"), "unknown op 'lineer'", "did you mean 'linear'?"),
    (entry(composite="§mm(x)"), "no overload of 'mm' takes (Tensor)", "'mat2' is missing"),
    (entry(composite="§softmax(x, 1.5)"), "no overload", "'dim' must be int, but is float"),
    (entry(composite="§x.ndim"), "the op returns Tensor, but its body gives int", "change"),
    (entry(composite="view(x, §x.shap)"), "no attribute 'shap'", "did you mean 'shape'?"),
    (entry(composite="§mul_(x, 2)"), "this call changes 'x'", "Tensor(a!) x"),
    (entry(composite="§x.view([-1]).mul_(2)"), "this call changes 'x'", "clone"),
    (entry(composite="§y.relu_()", let="{y: contiguous(x)}"), "this call changes 'x'", "clone"),
    (entry("f(Tensor(a!) x) -> Tensor(a!)", composite="§x * 2"), "must return 'x'", "copy_"),
    (entry(composite="x * §x.numel()"), "unknown op 'numel'", "without parentheses"),
    (entry(composite="§x if x.ndim > 1 else 2"), "one branch is Tensor, but the other is int", ""),
    (
        entry(composite="§g(x)") + entry("g(Tensor x) -> Tensor", composite="f(x)"),
        "the op calls itself: f -> g -> f",
        "recursive",
    ),
]

TWO = "f(Tensor x, Tensor y, int n) -> Tensor"
GRADIENTS = [
    (pointwise("x", grad="§[grad]"), "'grad' must map arguments", "write it as"),
    (pointwise("x", grad="§grad * 2"), "'grad' must map arguments", "write it as"),
    (pointwise("x", grad="{xs: §grad}"), "'xs' is not one of the op's", "did you mean 'x'?"),
    (pointwise("x", TWO, grad="{n: §grad}"), "only tensors have gradients", ""),
    (pointwise("x", grad="{x: §gard}"), "unknown name 'gard'", "did you mean 'grad'?"),
    (pointwise("x", grad="{x: §sum(grad)}"), "'sum' reduces", "reduce"),
    (pointwise("x * y", TWO, grad='{"x, y": §grad}'), "stand alone", "its own line"),
    (pointwise("grad", "f(Tensor grad) -> Tensor", grad="§{grad: 1}"), "of its own", "rename"),
    (pointwise("x > 0", grad="§{x: grad}"), "gives no floats", "where(test, 1.0, 0.0)"),
    (entry(composite="x", grad="{x: §x.ndim}"), "must be Tensor, but is int", ""),
    (entry(TWO, composite="x", grad='{"x, y": §grad}'), "must be (Tensor, Tensor)", ""),
    (entry(TWO, composite="x", grad='{x: grad, "y, x": §grad}'), "has two gradients", "keep"),
    (entry(composite="x", grad="{x: §grad.mul_(2)}"), "this call changes 'grad'", "clone"),
    (entry(TWO, composite="x", grad="{x: grad if §needs(n) else x}"), "'needs' takes", ""),
    (entry(kernels="{any: g}", grad="§f(x)"), "the op calls itself", "recursive"),
]

HEADERS = [
    ("§", "the schema is empty", "version"),
    ("§- a\n", "a schema must be a mapping", "key: value"),
    ("version: §2\nnamespace: demo\nops: []\n", "unknown format version '2'", "reads 1"),
    ("§namespace: demo\nops: []\n", "the key 'version' is missing", "version: 1"),
    ("version: 1\nnamespace: §my-ops\nops: []\n", "'my-ops' is not a name", "another"),
    ("version: 1\nnamespace: §opsmith\nops: []\n", "the namespace of the built-in ops", "another"),
    ("version: 1\nnamespace: demo\nops: §nothing\n", "'ops' must be a list", "'- '"),
    ("version: 1\nnamespace: demo\nops: []\n---\n§a: b\n", "one YAML document", "'---'"),
    ("§```yaml\nversion: 1\n```\n", "a Markdown fence is not YAML", "remove"),
    ("version: 1\nnamespace:§\xa0demo\nops: []\n", "takes this character for text", "U+00A0"),
    ("version: 1\nnamespace: de§\x07mo\nops: []\n", "control character U+0007", "remove"),
]


def assert_only_mistake(load, marked, message, hint):
    before = marked[: marked.index("§")].split("\n")
    line, column = len(before), len(before[-1]) + 1
    text = marked.replace("§", "")
    with pytest.raises(SchemaError) as raised:
        load(text)
    report = str(raised.value)
    heading, shown, caret, *hints = report.split("\n")
    assert f"ops.yaml:{line}:{column}: error: " in heading, report
    assert message in heading
    assert shown.split() == text.split("\n")[line - 1].replace("\x07", " ").split()
    assert caret == " " * (column - 1) + "^"
    assert hint in "\n".join(hints)
    assert report.count(": error: ") == 1, report


@pytest.mark.parametrize(
    ("entries", "message", "hint"),
    SIGNATURES + KEYS + FORMULAS + WINDOWS + COMPOSITES + GRADIENTS,
    ids=lambda v: v[-40:],
)
def test_a_wrong_entry_is_reported_at_its_place(load, schema, entries, message, hint):
    assert_only_mistake(load, schema(entries), message, hint)


@pytest.mark.parametrize(("text", "message", "hint"), HEADERS)
def test_a_wrong_file_is_reported_at_its_place(load, text, message, hint):
    assert_only_mistake(load, text, message, hint)


def test_all_mistakes_come_in_one_run_in_order(load, schema):
    entries = (
        pointwise("a + b", autocast="fp64", colour="red")
        + signature("g(Tensr x) -> Tensor")
        + entry("h(Tensor x) -> Tensor", composite="mm(x)")
    )
    with pytest.raises(SchemaError) as raised:
        load(schema(entries))
    found = [
        line.split("error: ")[1] for line in str(raised.value).split("\n") if "error: " in line
    ]
    assert found == [
        "unknown autocast policy 'fp64'",
        "unknown name 'a'",
        "unknown name 'b'",
        "unknown key 'colour'",
        "unknown type 'Tensr'",
        "no overload of 'mm' takes (Tensor)",
    ]


def test_a_typo_is_recognised_among_all_the_built_in_ops(load, schema):
    typos = {"rleu": "relu", "mtmul": "matmul", "layernorm": "layer_norm", "Conv2D": "conv2d"}
    entries = (
        entry(f"f{number}(Tensor x) -> Tensor", composite=f"{typo}(x)")
        for number, typo in enumerate(typos)
    )
    with pytest.raises(SchemaError) as raised:
        load(schema("".join(entries)))
    assert re.findall(r"did you mean '(\w+)'", str(raised.value)) == [*typos.values()]


def test_calling_a_broken_entry_adds_no_mistake(load, schema):
    entries = signature("g(§Tensr x) -> Tensor") + entry(composite="g(x)")
    assert_only_mistake(load, schema(entries), "unknown type", "Tensor")
