"""Entries that look sound, but whose C++ would not compile or whose defaults would not work."""

import json

import pytest
from opsmith._codegen import SchemaError


def entry(func, **keys):
    return f"- {json.dumps({'func': func, 'autocast': 'none', **keys})}\n"


def composite(arguments, body="x"):
    return entry(f"f(Tensor x, {arguments}) -> Tensor", composite=body)


def formula(arguments, body, lets=()):
    named = {f"v{number + 1}": text.replace("#", f"v{number}") for number, text in enumerate(lets)}
    return entry(f"f({arguments}) -> Tensor", dtypes="all", let=named, pointwise=body)


CASES = {
    "unknown device": (composite('Device d="gpu"'), "the default 'gpu' is not a Device"),
    "second cpu": (composite('Device? d="cpu:1"'), "the default 'cpu:1' is not a Device"),
    "device past the last": (composite('Device d="cuda:256"'), "is not a Device"),
    "dimension name": (composite('Dimname[2] d="a b"'), "the default 'a b' is not a Dimname"),
    "macro": (entry("si_pid(Tensor x) -> Tensor", composite="x"), "could be a macro"),
    "None in a tuple": (composite("int n", "(None, x)[1]"), "a tuple cannot hold None"),
    "optional list in a tuple": (composite("int[]? n", "(n, x)[1]"), r"cannot hold int\[\]\?"),
    "computed index": (composite("int n", "(x, x)[(n, n)[0]]"), "the index must be a number"),
    "tensor from a tuple": (formula("Tensor x", "(x, 1)[0]"), "expected a number"),
    "out forms": (
        entry("f(Tensor x) -> (Tensor, Tensor)", composite="(x, x)")
        + entry("f.two(Tensor x, Tensor y) -> Tensor", composite="x"),
        "the out= forms of two overloads of 'f' take the same types",
    ),
    "one function, two results": (
        entry("f(int[2] n) -> int", kernels={"any": "shared"})
        + entry("g(int[] n) -> bool", kernels={"any": "shared"}),
        "'shared' also serves an op with other results",
    ),
    "repeated argument": (
        composite("int n", "max_pool3d(x, " * 12 + "n" + ").ndim" * 11 + ")"),
        "written out",
    ),
    "long chain of tests": (
        composite("int n", f"x if n in ({'1, ' * 500}) else -x"),
        "the expression is too deep",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_entry_is_refused(load, schema, name):
    entries, message = CASES[name]
    with pytest.raises(SchemaError, match=message):
        load(schema(entries))


@pytest.mark.parametrize("body", ["div(mean(x), mine)", "mean(x) + silu(relu(mine))"])
def test_a_tensor_outside_a_reduction_is_named_as_the_user_passed_it(load, schema, body):
    text = schema(entry("f(Tensor x, Tensor mine) -> Tensor", reduce=body))
    column = text.splitlines()[3].rindex("mine") + 1
    with pytest.raises(SchemaError, match=f":4:{column}: error: 'mine' is used outside"):
        load(text)


def test_a_condition_that_shares_its_parts_stays_small(load, schema):
    (op,) = load(schema(formula("Tensor x, Tensor v0", "where(v60, x, 0)", ["# & #"] * 60))).ops
    assert len(op.body.loops[0].elements.steps) == 65
