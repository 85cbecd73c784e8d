"""The ops of a user's library, gradients/ops.yaml, get PyTorch's gradients or the stated ones."""

import pytest
import torch

import opsmith


def gradients(function, *values, only=None):
    """Of the sum of the result, in whichever library `values` are of."""
    leaves = [v.detach().requires_grad_(only in (None, i)) for i, v in enumerate(values)]
    function(*leaves).sum().backward()
    return [torch.from_dlpack(leaf.grad) for leaf in leaves if leaf.requires_grad]


def assert_gradients(ours, theirs, *shapes):
    generator = torch.Generator().manual_seed(0)
    values = [torch.randn(shape, dtype=torch.float64, generator=generator) for shape in shapes]
    for only in (None, *range(len(values))):
        torch.testing.assert_close(
            gradients(ours, *map(opsmith.from_dlpack, values), only=only),
            gradients(theirs, *values, only=only),
        )


def listed(function, *values, **options):
    found = gradients(function, *map(opsmith.tensor, values), **options)
    return [gradient.tolist() for gradient in found]


def swiglu(gate, up):
    return torch.nn.functional.silu(gate) * up


@pytest.mark.parametrize(
    "shapes", [([70000], [70000]), ([9, 1, 5], [300, 1]), ([3], []), ([0], [])]
)
def test_a_formula_differentiates_with_broadcasting(slopes, shapes):
    assert_gradients(slopes.swiglu, swiglu, *shapes)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("shape", [(5,), (300, 301)])
def test_a_gradient_of_16_bits_is_rounded_once(slopes, dtype, shape):
    values = [torch.randn(shape).to(dtype) for _ in range(2)]
    wide = gradients(slopes.swiglu, *(opsmith.tensor(value.float()) for value in values))
    narrow = gradients(slopes.swiglu, *map(opsmith.tensor, values))
    assert all(torch.equal(a, b.to(dtype)) for a, b in zip(narrow, wide, strict=True))


def test_the_rarer_primitives_differentiate(slopes):
    def rare(x, y):
        smooth = x.exp2() + x.copysign(y) + x**-2
        return smooth + (x * 5).fmod(y) + x.minimum(torch.tensor(0.5)) + y.trunc()

    assert_gradients(slopes.rare, rare, [40], [40])


def test_a_branch_that_is_not_taken_leaks_no_nan(slopes):
    (gradient,) = listed(slopes.guarded, [-1.0, 0.0, 1.0, 4.0])
    assert gradient == pytest.approx([0, 0, 1, 0.75 + 0.25 * torch.tensor(4.0).log().item()])


def test_a_stated_gradient_replaces_only_its_own(slopes):
    assert listed(slopes.quantize, [0.3, 1.4], 0.5) == [[1, 1], 4]


def test_a_derived_gradient_of_a_reduction_stands_beside_one_that_reads_the_result(slopes):
    assert_gradients(slopes.product_of_pairs, lambda x, y: (x * y).prod(), [6], [6])


def test_an_inlined_op_keeps_its_gradient(slopes):
    # 2 * quantize(2 * x) * 2, and relu's 0 at its kink where `maximum` would give a half.
    assert listed(slopes.squared_quantized, [0.0, 0.7], 0.5, only=0) == [[0, 7]]


def test_none_makes_an_argument_a_constant(slopes):
    x, scale = opsmith.ones([2]), opsmith.full([2], 3.0).requires_grad_()
    assert not slopes.frozen_scale(x, scale).requires_grad
    slopes.frozen_scale(x.requires_grad_(), scale).sum().backward()
    assert (x.grad.tolist(), scale.grad) == ([3, 3], None)


@pytest.mark.parametrize(("dim", "keepdim"), [(None, False), (0, False), ([-1], True)])
def test_a_formula_of_every_reduction_differentiates(slopes, dim, keepdim):
    def blend(x, w):
        x, w = torch.broadcast_tensors(x, w)
        x, w = (
            t.flatten() if dim is None else t.movedim(dim, [0] if keepdim else 0) for t in (x, w)
        )
        return (
            (x * w).sum(0) / w.sum(0) + (x * x).amax(0) - w.amin(0) * x.mean(0) + w.tanh().prod(0)
        )

    assert_gradients(lambda x, w: slopes.blend(x, w, dim, keepdim), blend, [4, 5], [5])


def test_more_gradients_than_a_kernel_has_outputs(slopes):
    def many(*t):
        return sum(t[i] * t[min(i + 1, 8)] for i in range(0, 9, 2))

    assert_gradients(slopes.many, many, *[[3]] * 9)


def test_a_composite_differentiates_through_its_parts(slopes):
    assert_gradients(slopes.layer, lambda x, w: swiglu(x @ w.T, x), [3, 4], [4, 4])


def test_a_composite_that_returns_its_argument_can_state_another_gradient(slopes):
    assert listed(lambda x: slopes.reverse_gradient(x, 3.0) + x, [1.0]) == [[-2]]


def test_a_kernel_gets_the_gradients_that_it_states(slopes):
    z = opsmith.tensor([2.0])
    assert listed(lambda x, y: slopes.product(x, y, z), [3.0], [5.0]) == [[10], [6]]
    assert listed(slopes.product, [3.0], [5.0], [2.0], only=1) == [[6]]
    assert listed(slopes.product_by_parts, [3.0], [5.0], [2.0]) == [[10], [6], [15]]


@pytest.mark.parametrize(
    ("name", "only", "message"),
    [
        ("product", 2, "backward through product: the op has no gradient for z"),
        ("opaque_product", 0, "backward through opaque_product: the op has no gradient for x"),
        ("misshapen_product", 0, r"misshapen_product: a tensor of sizes \[2\] cannot have a grad"),
    ],
)
def test_a_missing_or_misshapen_gradient_names_its_op(slopes, name, only, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        listed(getattr(slopes, name), *[[1.0, 2.0]] * 3, only=only)


def test_work_that_no_op_recorded_is_an_error_and_never_a_zero(slopes):
    def through_store(x):
        target = opsmith.zeros([1])
        slopes.store(target, x)
        return target + x

    with pytest.raises(RuntimeError, match="backward through store: the op has no gradient"):
        listed(through_store, [1.0])
    with pytest.raises(RuntimeError, match="backward through first_doubled: the op has no grad"):
        listed(lambda x: slopes.first_doubled(x) + x, [1.0])


def test_a_hand_made_view_differentiates(slopes):
    assert_gradients(
        lambda x: slopes.diagonal(x[::-1, 1:]).exp(),
        lambda x: x.flip(0)[:, 1:].diag().exp(),
        [3, 4],
    )
    with pytest.raises(RuntimeError, match="backward through a view: its elements overlap"):
        listed(lambda x: slopes.diagonal(x.expand([2, 2])), [1.0, 2.0])


def test_the_schemas_say_which_ops_differentiate(slopes):
    others = {schema.name for schema in opsmith.schemas(slopes) if not schema.differentiable}
    assert others == {"is_large", "opaque_product", "store"}


def test_a_change_to_its_base_cannot_take_a_views_stated_gradient_away(slopes):
    assert listed(slopes.backwards, [1.0]) == [[-1]]
    base = opsmith.ones([2]).requires_grad_() * 1
    view = slopes.backwards(base)[:1]
    base += 1
    with pytest.raises(RuntimeError, match="through backwards: it passed on a view"):
        view.sum().backward()


def test_opsmith_test_finds_only_the_misshapen_gradient(slopes, verdicts):
    found = verdicts(slopes, "gradients")
    failed = [(name, c) for name, checks in found.items() for c, v in checks.items() if v.failure]
    assert failed == [("misshapen_product", "gradient")]
    assert all(found[name]["gradient"].passes for name in ("rare", "guarded", "blend", "product"))
