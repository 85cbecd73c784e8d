"""The reverse-mode engine. tests/ops/test_gradients.py checks each op's own gradient."""

import copy
import gc
import threading
import weakref

import numpy as np
import pytest

import opsmith


def leaf(*values):
    return opsmith.tensor(values, requires_grad=True)


def gradient_of(result, x):
    result.sum().backward()
    return x.grad.tolist()


class Watched:
    """A tensor over NumPy's memory, which tells when opsmith has let go of it."""

    def __init__(self):
        array = np.ones(3, np.float32)
        self.tensor, self._reference = opsmith.from_dlpack(array), weakref.ref(array)

    def is_kept(self):
        self.tensor = None
        gc.collect()
        return self._reference() is not None


def test_gradients_add_up_over_paths_and_over_calls():
    x = leaf(1.0, 2.0)
    y = x * x
    assert (x.is_leaf, y.is_leaf, y.requires_grad, x.grad) == (True, False, True, None)
    assert gradient_of(y + y * x, x) == [5, 16]
    assert gradient_of(x, x) == [6, 17]
    x.grad = None
    (x * 3).backward(np.array([1, 10]))
    assert (x.grad.tolist(), x.grad.dtype, y.grad) == ([3, 30], opsmith.float32, None)


def test_each_leaf_gets_a_gradient_of_its_own_in_its_own_layout():
    a, b = (opsmith.zeros([2, 3]).transpose(0, 1).requires_grad_() for _ in range(2))
    given = opsmith.ones([3, 2])
    (a + b).backward(given)
    a.grad.mul_(5)
    assert (b.grad.tolist(), given.tolist()) == ([[1, 1]] * 3, [[1, 1]] * 3)
    assert a.grad.strides == b.grad.strides == (1, 3)


def test_a_constant_function_gives_zeros_and_a_comparison_no_history():
    x = leaf(1.5)
    assert gradient_of((x * 2).floor(), x) == [0]
    assert not any(
        t.requires_grad for t in (x > 0, x.argmax(), x.to(opsmith.int32), x.zeros_like())
    )


def test_detach_shares_memory_and_stops_the_gradient():
    x = leaf(3.0)
    assert gradient_of(x * x.detach(), x) == [3]
    x.detach().fill_(4)
    assert (x.item(), opsmith.tensor(x).requires_grad) == (4, False)


def test_no_grad_nests_decorates_and_belongs_to_its_thread():
    x, seen = leaf(1.0), []
    with opsmith.no_grad():
        assert not any(t.requires_grad for t in (x * 2, x[0], x.rename("N")))
        x -= 1
        with opsmith.enable_grad():
            assert (x * 2).requires_grad
        thread = threading.Thread(target=lambda: seen.append((x * 2).requires_grad))
        thread.start()
        thread.join()
    with pytest.raises(ZeroDivisionError):
        opsmith.no_grad()(lambda: 1 / opsmith.is_grad_enabled())()
    assert (seen, x.item(), x.is_leaf, opsmith.is_grad_enabled()) == ([True], 0, True, True)


def test_names_and_negative_steps_pass_gradients():
    x = leaf(1.0, 2.0, 3.0)
    y = x.rename("N")[::-2].rename("M") * opsmith.tensor([10.0, 20.0])
    y.sum("M").backward()
    assert (x.grad.tolist(), x.grad.names) == ([20, 0, 10], (None,))


def test_only_what_a_gradient_reads_is_saved_and_backward_frees_it():
    unread, read = Watched(), Watched()
    x = leaf(1.0, 2.0, 3.0)
    y = ((x + unread.tensor) * read.tensor).sum()
    assert (unread.is_kept(), read.is_kept()) == (False, True)
    y.backward(retain_graph=True)
    assert read.is_kept()
    y.backward()
    assert not read.is_kept()


def test_a_saved_result_does_not_keep_its_graph_alive():
    read = Watched()
    (leaf(1.0, 2.0, 3.0) * read.tensor).exp()
    assert not read.is_kept()


def test_a_factor_is_not_saved_for_a_gradient_that_nobody_wants():
    x = leaf(2.0)
    y = x * 1
    z = y * opsmith.tensor([5.0])
    y.add_(1)
    assert gradient_of(z, x) == [5]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda y, x: y.mul_(x), [4, -12]),
        (lambda y, x: y.mul_(y), [8, -24]),
        (lambda y, x: y.relu_(), [2, 0]),
        (lambda y, x: y.abs_().add_(x), [3, -1]),
        (lambda y, x: y.copy_(x * x), [2, -6]),
        (lambda y, x: y.fill_(1), [0, 0]),
        (lambda y, x: y.gt_(0), [0, 0]),
        (lambda y, x: y.masked_fill_(x > 0, 7), [0, 2]),
        (lambda y, x: y.cumsum_(0), [4, 2]),
    ],
)
def test_an_intermediate_can_be_changed_in_place(change, expected):
    x = leaf(1.0, -3.0)
    y = x * 2
    change(y, x)
    assert gradient_of(y, x) == expected


def test_a_plain_tensor_gets_a_history_from_an_in_place_op():
    x, total = leaf(1.0, 2.0), opsmith.ones([2])
    total *= x
    total += x
    assert gradient_of(total, x) == [2, 2]


def test_a_view_follows_a_later_change_of_its_base():
    x = leaf(1.0, 2.0, 3.0)
    y = x * 2
    view = y[1:][::-1].expand([2, 2])
    y.mul_(x)
    assert gradient_of(view, x) == [0, 16, 24]


def test_a_result_that_views_an_op_s_temporary_can_be_changed_in_place():
    x = leaf(1.0, -2.0)
    assert gradient_of(opsmith.tensordot(x, opsmith.ones([3]), [], []).relu_(), x) == [3, 0]


def test_looking_at_a_saved_tensor_is_no_change():
    x = leaf(0.0)
    y = x.exp()
    assert (y.numpy().tolist(), x.tolist(), repr(x)) == (
        [1],
        [0],
        "tensor([0.], dtype=float32, requires_grad=True)",
    )
    assert gradient_of(y, x) == [1]


def changed_argument(x):
    y = x * 2
    z = y.sin()
    y.add_(1)
    (z + x).sum().backward()


def changed_under_no_grad(x):
    y = x * x
    with opsmith.no_grad():
        x[0] = 5
    y.sum().backward()


def view_from_no_grad(x):
    with opsmith.no_grad():
        view = x[0]
    view.fill_(0)


def base_with_a_view(x):
    base = opsmith.zeros([2])
    view = base[0]
    base.add_(x)
    return view


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (
            changed_argument,
            r"backward through sin: its gradient needs self \(float32\[2\]\), which",
        ),
        (lambda x: x.exp().mul_(2).sum().backward(), "through exp: its gradient needs its result"),
        (changed_under_no_grad, "backward through mul: .* has been changed in place"),
        (lambda x: x.add_(1), "add_: self is a leaf that requires grad"),
        (lambda x: x.copy_(x * 2), "copy_: self is a leaf that requires grad"),
        (lambda x: x.masked_fill_(x > 0, 1), "masked_fill_: self is a leaf"),
        (lambda x: (x * 2)[0].mul_(2), "mul_: self is a view of a tensor that requires grad"),
        (lambda x: x.__setitem__(0, 1), "copy_: self is a view of a tensor that requires grad"),
        (view_from_no_grad, "fill_: self is a view of a tensor that requires grad"),
        (lambda x: opsmith.zeros([3])[1:].copy_(x * 2), "copy_: self is a view, so it cannot"),
        (base_with_a_view, "add_: self has views, so it cannot"),
        (lambda x: opsmith.exp(x, out=opsmith.empty([2])), "exp: out= records no gradient"),
        (lambda x: opsmith.exp(x.detach(), out=x * 1), "exp: out= records no gradient"),
        (lambda x: x.sum().backward(create_graph=True), "a gradient of a gradient"),
        (lambda x: x.detach().sum().backward(), "does not require grad"),
        (lambda x: (x * 2).backward(), r"a tensor of sizes \[2\] needs a gradient"),
        (lambda x: (x * 2).backward(opsmith.ones([1])), r"must be like the tensor, float32\[2\]"),
        (lambda x: (x * 2).requires_grad_(False), "only a leaf can stop"),
        (lambda x: x.argmax().requires_grad_(), "must be floating, but is int64"),
        (lambda x: setattr(x, "grad", opsmith.ones([3])), r"grad must be like its tensor"),
        (lambda x: setattr(x, "grad", opsmith.ones([1]).expand([2])), "grad must have a place"),
        (lambda x: setattr(x * 2, "grad", x), "only a leaf"),
    ],
)
def test_a_mistake_is_an_error_and_changes_no_gradient(mistake, message):
    x = leaf(1.0, 2.0)
    with pytest.raises((RuntimeError, ValueError, TypeError), match=message):
        mistake(x)
    assert x.grad is None
    assert opsmith.is_grad_enabled()


@pytest.mark.parametrize(
    "write",
    [
        lambda view: view.add_(opsmith.ones_like(view)),
        lambda view: view.add_(1),
        lambda view: view.fill_(1),
        lambda view: view.copy_(opsmith.ones([1])),
        lambda view: opsmith.exp(opsmith.zeros([2]), out=view),
        lambda view: opsmith.softmax(opsmith.zeros([1]), 0, out=view[:1]),
    ],
)
def test_a_view_from_before_requires_grad_cannot_change_its_leaf(write):
    leaf = opsmith.zeros([3])
    view = leaf[1:]
    leaf.requires_grad_()
    with pytest.raises(RuntimeError, match="is a view of a tensor that requires grad"):
        write(view)
    assert leaf.tolist() == [0, 0, 0]
    with opsmith.no_grad():
        write(view)
    assert leaf.tolist()[1] == 1


def test_a_second_backward_is_an_error_but_a_view_of_a_weight_lasts():
    x = leaf(1.0, 2.0)
    view = x[1:].to(opsmith.float64)
    y = (view * 3).sum()
    y.backward()
    with pytest.raises(RuntimeError, match="an earlier backward has freed"):
        y.backward()
    assert gradient_of(view * 4, x) == [0, 7]


def test_vjp_gives_gradients_as_values():
    captured = leaf(2.0)
    a = np.array([3.0], np.float32)
    with opsmith.no_grad():
        results, pull_back = opsmith.vjp(lambda x, y, z: (x * y * captured, x), a, a, a)
        one, ten = opsmith.ones([1]), opsmith.full([1], 10.0)
        for _ in range(2):
            assert [g.item() for g in pull_back(one, ten)] == [16, 6, 0]
    assert ([r.item() for r in results], captured.grad) == ([18, 3], None)
    with pytest.raises(ValueError, match="has 2 results, but got 1 gradients"):
        pull_back(one)
    with pytest.raises(TypeError, match="must return tensors"):
        opsmith.vjp(lambda x: 1.0, a)


def test_a_gradient_of_a_gradient_is_an_error():
    w, one = leaf(2.0), opsmith.ones([1])
    assert not opsmith.vjp(opsmith.sin, one)[1](one)[0].requires_grad
    for function, primal, given in (
        (opsmith.sin, w, one),
        (w.mul, one, one),
        (opsmith.sin, one, w),
    ):
        (gradient,) = opsmith.vjp(function, primal)[1](given)
        with pytest.raises(RuntimeError, match="a gradient of a gradient is not supported"):
            (gradient + w).backward()


@pytest.mark.parametrize("low", [opsmith.float16, opsmith.bfloat16])
def test_a_cached_cast_keeps_its_gradient_and_backward_uses_the_forward_s_types(low):
    w, x = opsmith.ones([2, 3]).requires_grad_(), opsmith.ones([1, 3])
    with opsmith.autocast(low) as region:
        with opsmith.no_grad():
            opsmith.linear(x, w)
        for _ in range(2):
            y = opsmith.linear(x, w).exp()
            with opsmith.observe() as calls:
                y.log().sum().backward()
        assert region.report().cached == 1
        with opsmith.no_grad():
            w.mul_(2)
        assert opsmith.linear(x, w).tolist() == [[6, 6]]
    assert (w.grad.dtype, w.grad.tolist()) == (opsmith.float32, [[2, 2, 2]] * 2)
    assert [call.results[0].dtype for call in calls if call.schema.name == "mm"] == [low]


def test_backward_inside_a_region_casts_nothing():
    w = opsmith.full([1, 1], 1 + 2**-20).requires_grad_()
    y = w @ w
    with opsmith.autocast(opsmith.bfloat16):
        y.backward()
    assert w.grad.item() == 2 + 2**-19


def test_threads_add_to_one_leaf():
    w = opsmith.zeros([1000]).requires_grad_()

    def work():
        for _ in range(200):
            (w * 2).sum().backward()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert set(w.grad.tolist()) == {1600}


@pytest.mark.needs_cuda
def test_a_gradient_comes_back_across_devices():
    x, number = leaf(1.0, 2.0), opsmith.tensor(3.0, requires_grad=True)
    (x.to("cuda") ** number).sum().backward()
    assert (x.grad.device, x.grad.tolist()) == ("cpu", [3, 12])
    assert (number.grad.device, number.grad.item()) == ("cpu", pytest.approx(8 * np.log(2)))


def test_vjp_is_of_the_results_as_they_were_returned():
    primal = leaf(1.0, 2.0) * 1
    (doubled, first), pull_back = opsmith.vjp(lambda x: (x * 2, x[:1]), primal)
    doubled *= 10
    primal += 1
    assert pull_back(opsmith.ones([2]), opsmith.ones_like(first))[0].tolist() == [3, 2]


def test_vjp_refuses_a_primal_that_the_function_changed():
    primal = leaf(1.0) * 1
    _, pull_back = opsmith.vjp(lambda x: primal.add_(1) * x, primal)
    with pytest.raises(RuntimeError, match="through vjp: it passed on a view"):
        pull_back(opsmith.ones([1]))


@pytest.mark.parametrize("combine", [lambda x, z: x + z * 2, lambda x, z: z * 2 + x])
def test_a_leafs_grad_may_be_the_gradient_of_the_root(combine):
    x, z = leaf(1.0), leaf(1.0)
    x.grad = opsmith.ones([1])
    combine(x, z).backward(x.grad)
    assert (x.grad.item(), z.grad.item()) == (2, 2)


def test_a_copy_of_a_leaf_is_a_leaf_and_of_a_result_is_detached():
    x = leaf(1.0)
    twin = copy.deepcopy(x)
    assert (gradient_of(twin * 2, twin), x.grad) == ([2], None)
    assert not copy.deepcopy(x * 2).requires_grad


def test_an_empty_tensor_may_be_changed_in_place():
    x = opsmith.zeros([0, 3]).requires_grad_()
    assert gradient_of((x * 1).sin_(), x) == []


def test_a_leaf_that_was_frozen_after_the_forward_gets_no_gradient():
    x = leaf(1.0)
    loss = (x * 2).sum()
    x.requires_grad_(False)
    loss.backward()
    assert x.grad is None


@pytest.mark.parametrize(("device", "size"), [("cpu", 2), ("cpu", 0), ("meta", 2)])
@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda x, v: x.mul_(v), id="saves what it overwrites"),
        pytest.param(lambda x, v: x.addr_(v, v, beta=2), id="views what it overwrites"),
    ],
)
def test_in_place_ops_differentiate_on_tensors_without_addresses_too(change, device, size):
    v = opsmith.ones([size], device=device).requires_grad_()
    change(opsmith.ones([size, size], device=device), v).sum().backward()
    assert v.grad.shape == (size,)
