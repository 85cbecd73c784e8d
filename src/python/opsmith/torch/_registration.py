"""Defines ops in PyTorch's dispatcher, and gives each its kernel for each dispatch key."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import torch

from . import _backward
from ._autocast import DISPATCH_KEYS, run_with_policy, without_autocast
from ._autograd import needs_history
from ._compiler import hide_from_dynamo
from ._description import Op, Parameter, Values, ops_of
from ._eager_autograd import OpsmithEagerOp, Recorder, suits
from ._fake import fake_results
from ._kernels import (
    FORWARD,
    IN_PLACE,
    SEEDED,
    draw_seed,
    is_decomposed,
    make_native_call,
    run_in_place,
    run_on_negated,
    run_outer,
    run_recorded,
    run_seeded,
)
from ._signatures import (
    HIDDEN_NAMESPACE,
    call_public,
    declare,
    hidden_name,
    make_binder,
    public_name,
    public_signature,
    signature,
)
from ._values import pack, unpack

_ANY_DEVICE = "CompositeExplicitAutograd"
_DECOMPOSED = "CompositeImplicitAutograd"
# Results come from our allocator, and not from the pool of a graph that PyTorch captures.
_TAGS = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides, torch.Tag.cudagraph_unsafe)
_BELOW_AUTOGRAD = torch._C._after_autograd_keyset.raw_repr()
_DEVICES = {
    torch.DispatchKeySet(key).raw_repr() for key in (torch.DispatchKey.CPU, torch.DispatchKey.CUDA)
}

_registered: set[Op] = set()


def register_ops(ops: Iterable[Op]) -> None:
    """With the built-in ops that their composites call. A refused name registers nothing."""
    new = [op for op in _with_callees(ops) if op not in _registered and not op.takes_names]
    for op in new:
        for in_place in (False, True)[: 1 + op.has_in_place]:
            _check_names(op, in_place)
    for op in new:
        _register(op)
        _registered.add(op)


def _check_names(op: Op, in_place: bool) -> None:
    library, overload = op.schema.library, op.schema.overload
    name = f"{library}::{public_name(op, in_place)}"
    # Each part of the name is looked up as an attribute, so the owner's own attributes hide it.
    namespace, packet = torch._ops._OpNamespace(library), torch.ops.aten.add
    if (
        not isinstance(getattr(torch.ops, library), torch._ops._OpNamespace)
        or op.schema.name + "_" * in_place in object.__dir__(namespace)
        or overload == "default"
        or overload in set(object.__dir__(packet)) - set(packet.overloads())
    ):
        raise ValueError(f"register: PyTorch keeps a part of the name {name} for itself; rename it")
    try:
        torch._C.parse_schema(name + public_signature(op, op.arguments, op.results))
    except RuntimeError as error:
        raise ValueError(
            f"register: PyTorch cannot take the signature of {name}: {error}"
        ) from None
    if torch._C._dispatch_has_kernel(name):
        raise ValueError(f"register: PyTorch already has an op {name}; rename one of them")


def _with_callees(ops: Iterable[Op]) -> list[Op]:
    """All the overloads of a name come together and in order, since the first that fits wins."""
    pending, seen = list(ops), set()
    names: dict[str, set[str]] = {}
    while pending:
        if (op := pending.pop()) in seen:
            continue
        seen.add(op)
        names.setdefault(op.schema.library, set()).add(op.schema.name)
        pending += op.callees()
        pending += _overloads(op.schema.library)[op.schema.name]
    return [op for namespace in names for op in ops_of(namespace).values() if op in seen]


@cache
def _overloads(namespace: str) -> dict[str, list[Op]]:
    by_name: dict[str, list[Op]] = {}
    for op in ops_of(namespace).values():
        by_name.setdefault(op.schema.name, []).append(op)
    return by_name


@cache
def _library(namespace: str) -> torch.library.Library:
    """It must stay alive, or its ops go with it."""
    return torch.library.Library(namespace, "FRAGMENT")


class _Definition:
    """One op of the dispatcher."""

    def __init__(self, namespace: str, name: str, signature: str) -> None:
        self._library, self._name = _library(namespace), name
        self._library.define(name + signature, tags=_TAGS)

    def add(self, key: str, kernel: Callable[..., Any], with_keyset: bool = False) -> None:
        hide_from_dynamo(kernel)
        self._library.impl(self._name, kernel, key, with_keyset=with_keyset)

    def pass_negated_tensors_on(self) -> None:
        self._library.impl(self._name, torch.library.fallthrough_kernel, "Negative")

    def add_fake(self, kernel: Callable[..., Any]) -> None:
        torch.library.register_fake(f"{self._library.ns}::{self._name}", kernel, lib=self._library)


class _Public(_Definition):
    """An op under its own name. Its kernels are functions of all its values."""

    def __init__(
        self, op: Op, in_place: bool, arguments: Sequence[Parameter], results: Sequence[Parameter]
    ) -> None:
        text = public_signature(op, arguments, results)
        super().__init__(op.schema.library, public_name(op, in_place), text)
        self.bind = make_binder(op)

    def bound(self, function: Callable[[Values], Any]) -> Callable[..., Any]:
        bind = self.bind
        return lambda *args, **kwargs: function(bind(args, kwargs))


def _register(op: Op) -> None:
    public = _Public(op, False, op.arguments, op.results)
    is_opaque = not is_decomposed(op)
    has_aliases = op.mutates or op.gives_views
    has_kernels = is_opaque and not op.needs_parts
    if has_kernels and not has_aliases:
        _add_own_kernels(op, public)
    else:
        public.add(_DECOMPOSED, public.bound(partial(run_outer, op)))
    if op.mutates:
        public.pass_negated_tensors_on()
    if has_kernels and (has_aliases or op.has_free_parts):
        _define_hidden(op, FORWARD, op.arguments, op.new_results)
    if is_opaque and op.gradient != "Constant":
        _define_backward(op)
    for device_type, key in DISPATCH_KEYS.items():
        if op.schema.autocast != "none":
            run = partial(run_with_policy, op, device_type=device_type, in_place=False)
            public.add(key, public.bound(run))
        elif has_kernels and op.has_free_parts and not op.gives_views:
            public.add(key, public.bound(partial(_run_in_own_region, op, device_type)))
    if op.has_in_place:
        _register_in_place(op)


def _add_own_kernels(op: Op, public: _Public) -> None:
    bind, call = public.bind, make_native_call(op)
    recorder = Recorder(op, call) if suits(op) else None

    def redispatch(values: Values) -> Values:
        with torch._C._AutoDispatchBelowAutograd():
            return unpack(call_public(op, values), len(op.results))

    def with_autograd(keys: torch.DispatchKeySet, /, *args: Any, **kwargs: Any) -> Any:
        values = bind(args, kwargs)
        # With no mode or subclass below, a second trip through the dispatcher only costs time.
        is_plain = keys.raw_repr() & _BELOW_AUTOGRAD in _DEVICES
        run = call if is_plain else redispatch
        if not needs_history(values):
            return pack(run(values))
        if is_plain and recorder:
            return OpsmithEagerOp.apply(recorder, *values)
        return run_recorded(op, values, run)

    if op.dropout_place is None:
        public.add(_ANY_DEVICE, lambda *args, **kwargs: pack(call(bind(args, kwargs))))
        public.add("Autograd", with_autograd, with_keyset=True)
    else:
        _add_seeded_kernels(op, public, op.dropout_place, with_autograd)
    public.add_fake(public.bound(lambda values: pack(fake_results(op, values, False, None))))


def _add_seeded_kernels(op: Op, public: _Public, place: int, unseeded: Callable[..., Any]) -> None:
    """A call with dropout takes a seed from PyTorch's generator."""
    call = make_native_call(op)

    def run(values: Values) -> Any:
        return pack(call(values, None, int(draw_seed()) if values[place] else None))

    def with_autograd(keys: torch.DispatchKeySet, /, *args: Any, **kwargs: Any) -> Any:
        values = public.bind(args, kwargs)
        return run_seeded(op, values) if values[place] > 0 else unseeded(keys, *args, **kwargs)

    public.add(_ANY_DEVICE, public.bound(run))
    public.add("Autograd", with_autograd, with_keyset=True)
    hidden = _declare_hidden(op, SEEDED, [*op.arguments, Parameter("Tensor")], op.results)
    hidden.add(_ANY_DEVICE, lambda *args: pack(call(args[:-2], args[-1], int(args[-2]))))
    hidden.add_fake(lambda *args: pack(fake_results(op, args[:-2], False, args[-1])))


def _run_in_own_region(op: Op, device_type: str, values: Values) -> Any:
    """PyTorch cannot see the ops that C++ calls, so a region of ours applies their policies."""
    low = torch.get_autocast_dtype(device_type)
    with without_autocast():
        return run_outer(op, values, low)


def _register_in_place(op: Op) -> None:
    target = replace(op.arguments[0], alias="a", mutated=True)
    arguments = [target, *op.arguments[1:]]
    public = _Public(op, True, arguments, [replace(target, name="", default=None)])
    public.add(_DECOMPOSED, public.bound(partial(run_in_place, op)))
    public.pass_negated_tensors_on()
    _define_hidden(op, IN_PLACE, arguments, [])
    if op.schema.autocast == "banned":
        for device_type, key in DISPATCH_KEYS.items():
            run = partial(run_with_policy, op, device_type=device_type, in_place=True)
            public.add(key, public.bound(run))


def _declare_hidden(
    op: Op, role: str, arguments: Sequence[Parameter], results: Sequence[Parameter]
) -> _Definition:
    """It takes every value by position, and then a low type. Its caller records the gradient."""
    declared = [
        declare(replace(each, name=f"value{index}", alias=each.alias * each.mutated))
        for index, each in enumerate(arguments)
    ]
    returned = [declare(replace(each, name="", alias="")) for each in results]
    text = signature([*declared, "ScalarType? low"], returned)
    return _Definition(HIDDEN_NAMESPACE, hidden_name(op, role), text)


def _define_hidden(
    op: Op, role: str, arguments: Sequence[Parameter], results: Sequence[Parameter]
) -> None:
    hidden = _declare_hidden(op, role, arguments, results)
    in_place = role == IN_PLACE
    if in_place or op.mutates:
        hidden.add("Negative", lambda *args: run_on_negated(op, role, *args))
    call = make_native_call(op, in_place)
    hidden.add(_ANY_DEVICE, lambda *args: pack(call(args[:-1], args[-1])))
    hidden.add_fake(lambda *args: pack(fake_results(op, args[:-1], in_place, args[-1])))


def _define_backward(op: Op) -> None:
    name = hidden_name(op, _backward.ROLE)
    backward = _Definition(HIDDEN_NAMESPACE, name, _backward.backward_signature(op))
    backward.add(_ANY_DEVICE, lambda *args: _backward.real_gradients(op, *args))
    backward.add_fake(_backward.fake_gradients)
