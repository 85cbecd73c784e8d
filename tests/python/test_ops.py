"""Every built-in op against PyTorch, over dtypes and layouts."""

from dataclasses import dataclass, field

import numpy as np
import pytest
import torch

import opsmith


@dataclass(frozen=True)
class T:
    """Stands for a tensor of random values, in the dtype under test unless it has its own."""

    shape: tuple[int, ...] = (5, 37)
    values: str = "any"
    dtype: str | None = None


@dataclass(frozen=True)
class Case:
    op: str
    args: tuple
    kwargs: dict = field(default_factory=dict)

    def __str__(self):
        return self.op


def case(op, *args, **kwargs):
    return Case(op, args, kwargs)


X, ROW, COLUMN, ZERO_D, EMPTY = T(), T((37,)), T((5, 1)), T(()), T((0, 37))
IMAGE, POSITIVE, PROBABILITY = T((2, 3, 4, 5)), T(values="positive"), T(values="probability")
MASK = T(dtype="bool")

UNARY = ["neg", "exp", "sin", "cosh", "tanh", "sigmoid", "relu", "gelu"]

CASES = [
    *(case(op, x) for op in UNARY for x in (X, ZERO_D, EMPTY)),
    case("gelu", IMAGE, approximate="tanh"),
    case("log", POSITIVE),
    case("sqrt", POSITIVE),
    *(case(op, X, other) for op in ("add", "sub", "mul", "atan2") for other in (X, ROW, COLUMN)),
    *(case(op, X, number) for op in ("add", "sub", "mul", "div") for number in (3, 0.5)),
    *(case(op, 3, POSITIVE) for op in ("add", "sub", "mul", "div", "pow")),
    *(case("add", X, T(shape, dtype="float64")) for shape in ((), (37,))),
    case("add", X, T(dtype="int8")),
    case("add", X, ROW, alpha=2),
    case("sub", X, ROW, alpha=2),
    case("div", X, POSITIVE),
    *(
        case("div", X, divisor, rounding_mode=mode)
        for divisor in (POSITIVE, 2)
        for mode in (None, "trunc", "floor")
    ),
    case("pow", POSITIVE, POSITIVE),
    *(case("pow", POSITIVE, exponent) for exponent in (0, 2, 3, 0.5, -0.5, -1.0, 1.7)),
    case("addcmul", X, ROW, COLUMN, value=2),
    *(case("where", MASK, a, b) for a in (X, 2) for b in (ROW, 0.5)),
    case("zeros", [2, 3]),
    *(case("full", [2, 3], value) for value in (True, 3, 0.5)),
    case("full", [2], 3, dtype=opsmith.bfloat16),
    *(case("to", POSITIVE, dtype) for dtype in opsmith.DType),
    case("to", X, T(dtype="float16")),
    case("to", X, "cpu", opsmith.float64),
    case("view", ROW, [1, -1, 1]),
    case("reshape", IMAGE, [6, -1]),
    case("transpose", IMAGE, 0, -1),
    case("slice", X, 1, 2, -3, 4),
    case("select", IMAGE, -2, 1),
    case("unsqueeze", X, -1),
    case("contiguous", IMAGE),
    case("contiguous", IMAGE, memory_format=opsmith.channels_last),
    case("copy_", X, T((37,), "positive", "float32")),
    case("cat", [X, EMPTY, X]),
    case("cat", [X, T((5, 2), dtype="float32")], -1),
    *(case("softmax", x, dim) for x in (X, IMAGE) for dim in (0, -1)),
    case("softmax", X, 1, opsmith.float64),
    *(case(op, x) for op in ("sum", "mean", "norm") for x in (X, ZERO_D, EMPTY)),
    *(
        case(op, IMAGE, dim, keepdim)
        for op in ("sum", "mean")
        for dim, keepdim in (([0], False), ([-1], True), ([1, 3], False), (None, True))
    ),
    case("sum", X, dtype=opsmith.float64),
    case("mean", X, [0], dtype=opsmith.float64),
    *(case("norm", X, p, [1]) for p in (None, 0, 1, 2, 3, float("inf"), -float("inf"))),
    case("norm", X, 2, dtype=opsmith.float64),
    case("norm", X, 1, [0], True, dtype=opsmith.float64),
    case("mm", X, T((37, 6))),
    case("mm", T((3, 0)), T((0, 2))),
    case("addmm", T((6,)), X, T((37, 6)), beta=2, alpha=3),
    case("linear", IMAGE, T((7, 5)), T((7,))),
    case("linear", ROW, X),
    case("layer_norm", X, [37], ROW, ROW),
    case("layer_norm", IMAGE, [4, 5], eps=0.1),
    *(case("mse_loss", X, X, reduction) for reduction in (0, 1, 2)),
    case("binary_cross_entropy", PROBABILITY, PROBABILITY),
    case("binary_cross_entropy", PROBABILITY, PROBABILITY, POSITIVE, 0),
    case("binary_cross_entropy_with_logits", X, PROBABILITY),
    case("binary_cross_entropy_with_logits", X, PROBABILITY, POSITIVE, T((37,), "positive"), 0),
]

# PyTorch cannot be the oracle for these, so each has a test of its own below.
UNPREDICTABLE = {"empty", "randn"}


def with_strides_reversed(t):
    return opsmith.tensor(t[(slice(None, None, -1),) * t.ndim])[(slice(None, None, -1),) * t.ndim]


def with_gaps(t):
    wide = opsmith.full([*t.shape, 3], 99, dtype=t.dtype)
    return wide[..., 1].copy_(t)


def transposed(t):
    return t.transpose(0, -1).contiguous().transpose(0, -1)


LAYOUTS = [opsmith.tensor, transposed, with_gaps, with_strides_reversed]

# Relative and absolute. A 16-bit result is rounded once, so it is within half a step.
TOLERANCE = {
    torch.float16: (2**-11 + 1e-5, 1e-5),
    torch.bfloat16: (2**-8 + 1e-5, 1e-5),
    torch.float32: (2e-6, 1e-5),
    torch.float64: (1e-14, 1e-13),
}


def map_leaves(function, value):
    if isinstance(value, dict):
        return {key: map_leaves(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map_leaves(function, item) for item in value)
    return function(value)


def sample(spec, dtype, random):
    dtype = getattr(torch, spec.dtype or dtype.name)
    low, high = {"any": (-4, 4), "positive": (1, 4), "probability": (0, 1)}[spec.values]
    if dtype == torch.bool:
        low, high = min(max(low, 0), 1), 2
    elif dtype == torch.uint8:
        low = max(low, 0)
    values = random.uniform(low, high, spec.shape)
    return torch.tensor(values if dtype.is_floating_point else np.floor(values)).to(dtype)


def call_pytorch(op, args, kwargs, widen=False):
    def translate(value):
        if isinstance(value, opsmith.DType | opsmith.MemoryFormat):
            return getattr(torch, value.name)
        if not isinstance(value, torch.Tensor):
            return value
        return value.double() if widen and value.is_floating_point() else value.clone()

    args, kwargs = map_leaves(translate, (args, kwargs))
    if op in ("add", "sub", "mul", "div"):  # ATen has no overloads that start with a number
        return getattr(torch, op)(*args, **kwargs)
    if op == "norm" and len(args) == 3:  # its overload with a dtype has no default for keepdim
        args = (*args, False)
    return getattr(torch.ops.aten, op)(*args, **kwargs)


def call_opsmith(op, args, kwargs, prepare):
    def translate(value):
        return prepare(opsmith.tensor(value)) if isinstance(value, torch.Tensor) else value

    return getattr(opsmith, op)(*map_leaves(translate, args), **kwargs)


def check(result, expected, exact, label):
    """`expected` has the right dtype, and `exact` the values as computed in float64."""
    actual = torch.from_dlpack(result)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    if actual.is_floating_point():
        rtol, atol = TOLERANCE[actual.dtype]
        actual, expected = actual.double(), exact.double()
    else:
        rtol = atol = 0
    torch.testing.assert_close(
        actual, expected, rtol=rtol, atol=atol, equal_nan=True, msg=lambda text: f"{label}: {text}"
    )


def dtypes_of(op):
    schemas = [schema for schema in opsmith.schemas() if schema.name == op]
    return [dtype for dtype in opsmith.DType if all(dtype in s.dtypes for s in schemas)]


def inputs_for(each, dtype):
    random = np.random.default_rng(0)
    return map_leaves(lambda v: sample(v, dtype, random) if isinstance(v, T) else v, each.args)


@pytest.mark.parametrize("each", CASES, ids=str)
def test_results_match_pytorch(each):
    for dtype in dtypes_of(each.op):
        args = inputs_for(each, dtype)
        try:
            expected = call_pytorch(each.op, args, each.kwargs)
        except RuntimeError:
            if dtype.is_floating_point:
                raise
            continue  # PyTorch lacks some ops for bools and narrow integers
        exact = call_pytorch(each.op, args, each.kwargs, widen=True)
        for layout in LAYOUTS:
            result = call_opsmith(each.op, args, each.kwargs, layout)
            check(result, expected, exact, f"{dtype} {layout.__name__}")


@pytest.mark.parametrize("each", CASES, ids=str)
def test_meta_out_and_in_place_forms_agree_with_the_plain_one(each):
    args = inputs_for(each, opsmith.float32)
    plain = call_opsmith(each.op, args, each.kwargs, transposed)
    if "cpu" not in each.args:
        meta = call_opsmith(each.op, args, each.kwargs, lambda t: transposed(t).to("meta"))
        assert (meta.shape, meta.strides, meta.dtype) == (plain.shape, plain.strides, plain.dtype)

    schema = next(schema for schema in opsmith.schemas() if schema.name == each.op)
    if "Tensor(a" in schema.signature:
        return
    out = with_gaps(plain * False)
    assert call_opsmith(each.op, args, each.kwargs | {"out": out}, transposed) is out
    np.testing.assert_array_equal(out.numpy(), plain.numpy())

    first = args[0]
    same = isinstance(first, torch.Tensor) and first.shape == plain.shape
    if same and hasattr(opsmith, each.op + "_") and opsmith.tensor(first).dtype is plain.dtype:
        written = call_opsmith(each.op + "_", args, each.kwargs, transposed)
        np.testing.assert_array_equal(written.numpy(), plain.numpy())


NAMED_CASES = [
    ("cat", lambda x, dim: opsmith.cat([x, x], dim)),
    ("softmax", opsmith.softmax),
    ("sum", lambda x, dim: opsmith.sum(x, [dim])),
    ("norm", lambda x, dim: opsmith.norm(x, 1, [dim])),
    ("norm", lambda x, dim: opsmith.norm(x, 1, [dim], dtype=opsmith.float64)),
]


@pytest.mark.parametrize(("op", "call"), NAMED_CASES, ids=[op for op, _ in NAMED_CASES])
def test_a_name_stands_for_its_dimension(x, op, call):
    assert call(x.rename("N", "C"), "C").tolist() == call(x, 1).tolist()


def test_the_cases_reach_every_overload(x):
    with opsmith.observe() as calls:
        for each in CASES:
            call_opsmith(each.op, inputs_for(each, opsmith.float32), each.kwargs, opsmith.tensor)
        for _, call in NAMED_CASES:
            call(x.rename("N", "C"), "C")
    reached = {call.schema.signature for call in calls if call.depth == 0}
    assert reached == {s.signature for s in opsmith.schemas() if s.name not in UNPREDICTABLE}


def test_empty_has_the_layout_that_was_asked_for():
    t = opsmith.empty([2, 3, 4, 5], dtype=opsmith.int8, memory_format=opsmith.channels_last)
    assert (t.dtype, t.strides) == (opsmith.int8, (60, 1, 15, 3))


@pytest.mark.parametrize("dtype", dtypes_of("randn"))
def test_randn_is_standard_normal(dtype):
    opsmith.manual_seed(0)
    samples = opsmith.randn([40_000], dtype=dtype).numpy().astype(np.float64)
    standard_error = 1 / np.sqrt(samples.size)
    assert abs(samples.mean()) < 4 * standard_error
    assert abs(samples.std() - 1) < 4 * standard_error
    assert abs(np.mean(np.abs(samples) < 1) - 0.6827) < 4 * standard_error
