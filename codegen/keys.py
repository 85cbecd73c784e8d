"""Every key of a schema. These tables drive both the loader and the JSON Schema."""

import math
from dataclasses import dataclass
from typing import Any

from . import names
from .diagnostics import Diagnostics, MistakeError, quoted, suggest
from .document import Mapping, Node, Sequence, Text
from .entry import CHECKS, NO_GRADIENT
from .forms import CODE, FLAG, PROSE, TEXT, Form, as_mapping, choice, one_or_more
from .signature import DTYPES, FLOATING_DTYPES, INTEGER_DTYPES
from .syntax import Code

FORMAT_VERSION = "1"
BACKENDS = ("cpu", "cuda", "any")
POLICIES = {
    **{name: name for name in ("fp16", "fp32", "promote", "set_dtype", "append_dtype")},
    "none": "none",
    "banned": "banned",
    "lower_precision_fp": "fp16",
    "set-dtype": "set_dtype",
    "fp32_set_opt_dtype": "set_dtype",
    "fp32_append_dtype": "append_dtype",
}
DTYPE_GROUPS = {
    "floating": FLOATING_DTYPES,
    "numeric": INTEGER_DTYPES + FLOATING_DTYPES,
    "integer": INTEGER_DTYPES,
    "all": DTYPES,
}
OPERATORS = ("+", "-", "*", "/", "//", "%", "**", "@", "&", "|", "^", "~", "abs")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

_COMMAS = "inside braces, a call with commas needs quotes"


@dataclass(frozen=True)
class Key:
    form: Form[Any]
    description: str
    if_missing: str = ""  # the hint, which only a required key has
    keys: "Keys | None" = None  # of the mapping that it holds, or of each mapping in its list


Keys = dict[str, Key]


def read_keys(node: Mapping, keys: Keys, diagnostics: Diagnostics) -> dict[str, Any]:
    """The values of the keys that are known and right. The mistakes in the others are reported."""
    values = {}
    for name, written in node.keys.items():
        with diagnostics.attempt():
            if name not in keys:
                message = f"unknown key {quoted(name)}"
                raise MistakeError(written.location, message, suggest(name, keys))
            values[name] = keys[name].form.read(node.values[name])
    return values


def read_root(root: Mapping, keys: Keys, diagnostics: Diagnostics) -> dict[str, Any]:
    """The same for the top of a file, whose missing keys are reported too."""
    values = read_keys(root, keys, diagnostics)
    for name, key in keys.items():
        if key.if_missing and name not in root.values:
            diagnostics.add(root.location, f"the key '{name}' is missing", key.if_missing)
    return values


def _version(node: Node) -> str:
    version = PROSE.read(node)
    if version != FORMAT_VERSION:
        message = f"unknown format version {quoted(version)}"
        raise MistakeError(node.location, message, f"this opsmith reads {FORMAT_VERSION}")
    return version


def _namespace(node: Node) -> str:
    name = PROSE.read(node)
    if refusal := names.refuse_namespace(name):
        raise MistakeError(node.location, f"{quoted(name)} {refusal}", "choose another")
    return name


def _entries(node: Node) -> tuple[Node, ...]:
    if not isinstance(node, Sequence):
        raise MistakeError(node.location, "'ops' must be a list", "start each entry with '- '")
    return node.items


def _dtypes(words: tuple[str, ...]) -> tuple[str, ...]:
    chosen = {dtype for word in words for dtype in DTYPE_GROUPS.get(word, (word,))}
    return tuple(dtype for dtype in DTYPES if dtype in chosen)


def _lets(node: Node) -> dict[str, Code]:
    mapping = as_mapping(node, "'let'")
    for name, key in mapping.keys.items():
        if name != "out" and (refusal := names.refuse_argument_name(name)):
            hint = _COMMAS if name.endswith(")") else "rename it"
            raise MistakeError(key.location, f"{quoted(name)} {refusal}", hint)
    return {name: CODE.read(value) for name, value in mapping.values.items()}


def _grad(node: Node) -> dict[str, Any]:
    """The fields of Entry that it fills."""
    if isinstance(node, Text):
        is_constant = node.value.strip() == NO_GRADIENT
        return {"is_constant": True} if is_constant else {"parts": CODE.read(node)}
    if not isinstance(node, Mapping) or not node.values:
        message = "'grad' must map arguments to their gradients"
        raise MistakeError(node.location, message, "write it as 'grad: {x: grad * 2}'")
    keys = (tuple(name.strip() for name in key.split(",")) for key in node.values)
    return {"grads": dict(zip(keys, map(CODE.read, node.values.values()), strict=True))}


def _kernels(node: Node) -> dict[str, Code]:
    if not isinstance(node, Mapping) or not node.values:
        message = "'kernels' must map back ends to functions"
        raise MistakeError(node.location, message, "write it as 'kernels: {cpu: my_kernel}'")
    for name, key in node.keys.items():
        if name not in BACKENDS:
            hint = _COMMAS if name.endswith(")") else suggest(name, BACKENDS)
            raise MistakeError(key.location, f"unknown back end {quoted(name)}", hint)
    if "any" in node.keys and len(node.keys) > 1:
        message = "'any' serves every back end, so it stands alone"
        raise MistakeError(node.keys["any"].location, message, "remove it, or the others")
    return {name: CODE.read(value) for name, value in node.values.items()}


def _tolerance(node: Node) -> float:
    written = PROSE.read(node)
    try:
        tolerance = float(written)
    except ValueError:
        tolerance = math.nan
    if not 0 < tolerance < 1:
        message = f"'tolerance' must be a number between 0 and 1, but is {quoted(written)}"
        raise MistakeError(node.location, message, "it is a relative error, such as 0.001")
    return tolerance


_NAME = {"type": "string", "pattern": "^[A-Za-z_][A-Za-z0-9_]*$"}
_CODES = {"type": "object", "additionalProperties": CODE.json}
_KERNELS = _CODES | {
    "propertyNames": {"enum": [*BACKENDS]},
    "minProperties": 1,
    "dependencies": {"any": {"maxProperties": 1}},
}

TEST_KEYS: Keys = {
    "samples": Key(
        one_or_more(CODE, if_empty="'samples' is empty"),
        "Calls of the op, such as 'blur(randn([5, 7]), radius=2)', in place of guessed inputs.",
    ),
    "reference": Key(CODE, "An expression of other ops that gives the same results."),
    "tolerance": Key(
        # Some editors take 1e-3 for text, as YAML 1.1 does.
        Form(
            _tolerance,
            {
                "type": ["number", "string"],
                "exclusiveMinimum": 0,
                "exclusiveMaximum": 1,
                "pattern": r"^[0-9.]+([eE]-[0-9]+)?$",
            },
        ),
        "The relative error of an op that approximates on purpose.",
    ),
    "skip": Key(one_or_more(choice("check", CHECKS)), "Checks that do not apply to this op."),
}

BODY_KEYS: Keys = {
    "pointwise": Key(CODE, "A body: a formula for each element."),
    "reduce": Key(CODE, "A body: a formula around sum, mean, prod, amax or amin."),
    "window": Key(CODE, "A body: a formula around sum, mean, amax or amin of each window."),
    "composite": Key(CODE, "A body: an expression of other ops."),
    "kernels": Key(Form(_kernels, _KERNELS), "A body: the C++ function of each back end."),
}

ENTRY_KEYS: Keys = {
    "func": Key(
        Form(TEXT.read, {"type": "string", "pattern": r"\([\s\S]*\)\s*->"}),
        "The signature, in PyTorch's syntax.",
        "give its signature, as in 'func: f(Tensor x) -> Tensor'",
    ),
    **BODY_KEYS,
    "doc": Key(PROSE, "A sentence for the header, the stub, help() and the reference."),
    "autocast": Key(
        choice("autocast policy", POLICIES).then(POLICIES.__getitem__),
        "How an autocast region casts the arguments.",
        "choose fp16, fp32, promote, set_dtype, append_dtype, none or banned",
    ),
    "instead": Key(PROSE, "For a banned op, the op to use."),
    "dtypes": Key(
        one_or_more(choice("dtype", (*DTYPE_GROUPS, *DTYPES)), if_empty="'dtypes' is empty").then(
            _dtypes
        ),
        "The dtypes that the op takes. The default is floating.",
    ),
    "let": Key(Form(_lets, _CODES | {"propertyNames": _NAME}), "Names for subexpressions."),
    "require": Key(one_or_more(CODE), "Tests that the arguments must pass."),
    "grad": Key(
        Form(_grad, {"anyOf": [CODE.json, _CODES | {"minProperties": 1}]}),
        "The gradient of each argument, where it cannot or should not be derived.",
    ),
    "infer": Key(CODE, "The C++ function that checks the arguments and describes the results."),
    "shape": Key(CODE, "The sizes of the result, as an expression."),
    "in_place": Key(FLAG, "Adds or drops the in-place form."),
    "operator": Key(
        choice("operator", OPERATORS + COMPARISONS),
        "The operator that calls the op. Built-in ops only.",
    ),
    "folds_casts": Key(FLAG, "The kernels read 16-bit floats into a float32 output."),
    "crosses_devices": Key(FLAG, "The kernels take tensors on different devices."),
    "runs_when_empty": Key(FLAG, "The kernels run even when their outputs are empty."),
    "runs_in_place": Key(
        FLAG, "In the in-place form, the kernels' output may be their first argument."
    ),
    "test": Key(
        Form(lambda node: as_mapping(node, "'test'"), {"type": "object"}),
        "What `opsmith test` cannot find out by itself.",
        keys=TEST_KEYS,
    ),
}

SCHEMA_KEYS: Keys = {
    "version": Key(
        Form(_version, {"enum": [int(FORMAT_VERSION), FORMAT_VERSION]}),
        "The version of this format.",
        f"add 'version: {FORMAT_VERSION}'",
    ),
    "namespace": Key(
        Form(_namespace, _NAME),
        "The library's name in C++ and Python.",
        "name the library, as in 'namespace: demo'",
    ),
    "ops": Key(
        Form(_entries, {"type": "array"}),
        "An entry for each op or overload.",
        "add 'ops:' with a list of entries",
        keys=ENTRY_KEYS,
    ),
}
