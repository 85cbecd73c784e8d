"""Schemas that would take unbounded time or memory are refused by name."""

import pytest
from opsmith._codegen import SchemaError


def op(name, formula, arguments="Tensor x"):
    return f"- func: {name}({arguments}) -> Tensor\n  autocast: none\n  pointwise: {formula}\n"


ALIAS_BOMB = "- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
DOUBLING = op("f0", "x * x") + "".join(op(f"f{n + 1}", f"f{n}(f{n}(x))") for n in range(24))
FLAGS = ", ".join(f"bool b{n}" for n in range(8))
FORKS = " + ".join(f"(x if b{n} else {n})" for n in range(8))
TENSORS = [f"x{n}" for n in range(17)]

CASES = {
    "size": ("#" * (17 << 20), "at most 16 MiB"),
    "nesting": ("- " + "[" * 40 + "]" * 40, "nesting is limited to 32"),
    "aliases": (ALIAS_BOMB, "with its aliases written out"),
    "own alias": ("- &a [*a]", "no finished node above has the anchor 'a'"),
    "depth": (op("f", " + ".join("x" * 202)), "limited to a depth of 200"),
    "parentheses": (op("f", "(" * 5000 + "x" + ")" * 5000), "limited to a depth of 200"),
    "length": (op("f", "+".join("x" * 30_000)), "limited to a depth of 200"),
    "inlining": (DOUBLING, "written out"),
    "variants": (op("f", FORKS, f"Tensor x, {FLAGS}"), "more than 64 kernels"),
    "operands": (op("f", " + ".join(TENSORS), "Tensor " + ", Tensor ".join(TENSORS)), "16 tensors"),
    "mistakes": ("- a\n" * 1000, "stopped after 200 errors"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_schema_past_a_limit_is_refused(load, schema, name):
    entries, message = CASES[name]
    with pytest.raises(SchemaError, match=message):
        load(schema(entries))


def test_a_formula_at_the_depth_limit_is_accepted(load, schema):
    (deepest,) = load(schema(op("f", " + ".join("x" * 200)))).ops
    assert len(deepest.body.loops[0].elements.steps) == 200
