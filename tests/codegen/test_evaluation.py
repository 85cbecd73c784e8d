"""`opsmith test` computes references and formulas without the generated code, and as that does."""

from dataclasses import replace
from pathlib import Path

import pytest
from opsmith._codegen import load_library
from opsmith._codegen.model import Formula
from opsmith._codegen.primitives import PRIMITIVES

import opsmith
from opsmith import testing
from opsmith.testing._plan import Plan

BUILTINS = Path(opsmith.__file__).parent / "ops.yaml"
X = opsmith.arange(6.0).view(2, 3).rename("N", "C")

# Each gives a multiple of ones with the sizes of x.
REFERENCES = {
    "x.numel // x.size(-1) + x.ndim % 3 - len(x.shape[1:] + [1] * 2)": 1,
    "(-7 // n) * (-7 % n)": -4,
    "min(n, 5) / max(n, 8) + n ** 2 + sqrt(n * 8)": 8.25,
    "3 if w is None or w.ndim > 1 else 4": 3,
    "5 if not x.is_floating and n in (2, 3) else 6": 6,
    "7 if promote_types(x.compute_dtype, float64) == float64 and x.device == 'cpu' else 8": 7,
    "x.position('C') + x.positions(['C', 'N'])[0] + x.meta.shape[0]": 4,
    "topk(arange(4.0), n).values.sum()": 5,
}


@pytest.fixture(scope="module")
def builtins():
    library = opsmith.Library("opsmith", "")
    models = load_library(BUILTINS, None).ops
    return {model.signature.full_name: testing.Op(model, library) for model in models}


@pytest.mark.parametrize(("factor", "value"), REFERENCES.items())
def test_a_reference_has_its_value(factor, value, load, schema):
    entry = f"""
    - func: full_like(Tensor x, Scalar fill, int n=2, Tensor? w=None) -> Tensor
      autocast: none
      composite: x
      test:
        reference: >-
          ones(x.shape) * ({factor})
    """
    library = opsmith.Library("opsmith", "")
    library.full_like = lambda x, fill: opsmith.full(list(x.shape), float(fill))
    op = testing.Op(load(schema(entry)).ops[0], library)
    testing.check_reference(op.bind(x=X, fill=value))
    with pytest.raises(testing.CheckError, match="differs from the reference"):
        testing.check_reference(op.bind(x=X, fill=value + 1))


def test_numpy_agrees_with_the_kernels_on_the_primitives(builtins):
    covered = set()
    for op in builtins.values():
        loops = op.model.body.loops if isinstance(op.model.body, Formula) else ()
        steps = {step.operation for each in loops if each.elements for step in each.elements.steps}
        if new := steps & {*PRIMITIVES} - covered:
            for trial in Plan(op, "not wanted", lambda _: None).trials("reference"):
                trial.run(op)
                covered |= new
    # No built-in op has these, but `rare` in gradients/ops.yaml does.
    assert {*PRIMITIVES} - covered == {"exp2", "fmod", "trunc"}


def test_a_kernel_that_is_not_its_formula_is_found(builtins):
    model = replace(builtins["sin"].model, body=builtins["tanh"].model.body)
    call = replace(builtins["sin"], model=model).bind(self=X)
    with pytest.raises(testing.CheckError, match="differs from the formula in NumPy in 5 of 6"):
        testing.check_reference(call)
