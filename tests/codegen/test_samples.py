"""The `test` key. In the wrong entries, § stands just before the place of the mistake."""

import pytest
from opsmith._codegen import SchemaError, render
from opsmith._codegen.model import SampleTensor

ENTRY = """\
- func: f(Tensor x, Tensor[] rest, int n=1, Tensor? w=None) -> Tensor
  autocast: none
  let: {twice: x * 2}
  composite: twice
"""

MISTAKES = [
    ("samples: §g(randn([2]), [])", "must be a call of 'f'"),
    ("samples: §f(randn([2]))", "'rest' is missing"),
    ("samples: §f(randn([2]), [], m=1)", "'m' is not one of its arguments"),
    ("samples: f(§unifrom(0, 1, [2]), [])", "did you mean 'uniform'?"),
    ("samples: f(§None, [])", "expected a tensor"),
    ("samples: f(§__import__('os').abort(), [])", "expected a tensor"),
    ("samples: f(randn([2]), §randn([2]))", "expected a list of tensors"),
    ("samples: f(randn([2]), [], §0.5)", "expected int, but '0.5' is float"),
    ("samples: f(randn([2]), [], §x.ndim)", "unknown name 'x'"),
    ("samples: f(§randn(2, 3), [])", "it takes 1 by position, but got 2"),
    ("samples: f(§randn([-2]), [])", "must not be negative"),
    ("samples: f(§randn([65536, 65536]), [])", "16777216 elements"),
    ("samples: f(randn(§[2] * 2), [])", "must be written out"),
    ("samples: f(randn([2], dtype=§flaot32), [])", "unknown name 'flaot32'"),
    ("samples: f(§randn([2], names=['A', 'B']), [])", "one for each dimension"),
    ("samples: f(§randn([2], names=['a b']), [])", "'a b' cannot name a dimension"),
    ("samples: f(§randint(0, 129, [2], dtype=int8), [])", "int8 holds only -128 to 127"),
    ("samples: f(§tensor([1, -1], dtype=uint8), [])", "uint8 holds only 0 to 255"),
    ("samples: f(§randint(3, 3, [2]), [])", "low must be less than high"),
    ("samples: f(§uniform(0, inf, [2]), [])", "must be finite"),
    ("samples: f(tensor(§[[1], [2, 3]]), [])", "differ in their sizes"),
    ("reference: §sigmod(x)", "unknown op 'sigmod'"),
    ("reference: §twice", "unknown name 'twice'"),
    ("reference: §x.ndim", "expected Tensor, but 'x.ndim' is int"),
    ("reference: §f(x, rest)", "calls the op itself"),
    ("reference: §mul_(x, 2)", "this call changes 'x'"),
    ("§refrence: x", "did you mean 'reference'?"),
    ("skip: [out, §gradients]", "did you mean 'gradient'?"),
    ("tolerance: §nan", "between 0 and 1"),
]


def with_test(*lines):
    return ENTRY + "  test:\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(("line", "problem"), MISTAKES)
def test_a_mistake_is_reported_at_its_place(line, problem, load, schema):
    with pytest.raises(SchemaError) as raised:
        load(schema(with_test(line.replace("§", ""))))
    report = str(raised.value)
    assert f"ops.yaml:9:{5 + line.index('§')}: error: " in report
    assert problem in report
    assert report.count("error:") == 1


def test_all_of_its_mistakes_are_reported_with_those_of_the_body(load, schema):
    text = with_test("samples: [f(), g()]", "reference: y", "skip: all")
    with pytest.raises(SchemaError) as raised:
        load(schema(text.replace("composite: twice", "composite: thrice")))
    assert str(raised.value).count("error:") == 5


def test_a_sample_describes_its_tensors(load, schema):
    sample = "f(tensor([[1, -2.5]]), [randint(0, 4, [3], dtype=int8), tensor(True)], w=rand([]))"
    (op,) = load(schema(with_test(f"samples: {sample}"))).ops
    assert op.samples[0].arguments == {
        "x": SampleTensor((1, 2), True, values=(1, -2.5)),
        "rest": (
            SampleTensor((3,), False, "int8", bounds=(0, 4)),
            SampleTensor((), False, "bool", values=(True,)),
        ),
        "w": SampleTensor((), True, bounds=(0, 1)),
    }


def test_it_changes_nothing_that_is_generated(load, schema):
    tested = with_test("samples: f(randn([2]), [])", "reference: x + x", "skip: out")
    assert render(load(schema(tested))) == render(load(schema(ENTRY)))
