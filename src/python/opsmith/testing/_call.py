"""An op under test, and a call of it."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .. import _codegen
from .._codegen.signature import Base
from .._library import Library, load_library
from .._native import DType, Tensor, manual_seed
from ._expressions import evaluate
from ._outputs import Outputs, label_results, read_outputs

_BUILTINS = Path(__file__).parent.parent / "ops.yaml"


@dataclass(frozen=True)
class Op:
    """One overload: what its entry says, and the library that was built from that.

    Only `bind` is promised to stay. The other members serve the checks.
    """

    model: _codegen.Op
    library: Library

    @property
    def function(self) -> Callable[..., Any]:
        return self.form("")

    def form(self, suffix: str) -> Callable[..., Any]:
        function: Callable[..., Any] = getattr(self.library, self.model.signature.name + suffix)
        return function

    def bind(self, /, **arguments: Any) -> "Call":
        """A call with these arguments. Its tensors are opsmith's."""
        return Call(self, arguments)


def load_ops(schema: str | os.PathLike[str], library: str | os.PathLike[str]) -> dict[str, Op]:
    loaded = load_library(library)
    models = _codegen.load_library(Path(schema), _BUILTINS).ops
    return {model.signature.full_name: Op(model, loaded) for model in models}


def load_op(schema: str | os.PathLike[str], library: str | os.PathLike[str], name: str) -> Op:
    """The op `name` or `name.overload` of a schema, in the library that was built from it."""
    ops = load_ops(schema, library)
    if name not in ops:
        raise ValueError(f"load_op: {schema} has no op '{name}', only {', '.join(ops)}")
    return ops[name]


@dataclass(frozen=True)
class Call:
    """An op with its arguments. No check changes them.

    It is for passing to the checks. Its members are not promised to stay.
    """

    op: Op
    arguments: dict[str, Any]

    @property
    def tensors(self) -> dict[str, Tensor]:
        """By the argument's name, which in a list has an index after it."""
        return dict(self._labelled_tensors())

    @property
    def device(self) -> str:
        devices = (str(tensor.device) for tensor in self.tensors.values())
        return str(self.arguments.get("device") or next(devices, "cpu"))

    def with_defaults(self) -> dict[str, Any]:
        values = {}
        for argument in self.op.model.signature.arguments:
            if argument.name in self.arguments:
                values[argument.name] = self.arguments[argument.name]
            elif argument.default:
                values[argument.name] = evaluate(argument.default, {}, self.op.library)
        return values

    def is_mutated(self, label: str) -> bool:
        argument = self.op.model.signature.find(label.partition("[")[0])
        return bool(argument and argument.mutated)

    def with_tensors(self, change: Callable[[str, Tensor], Tensor]) -> "Call":
        arguments = dict(self.arguments)
        for name, value in self.arguments.items():
            if isinstance(value, Tensor):
                arguments[name] = change(name, value)
            elif _is_tensor_list(value):
                arguments[name] = [change(f"{name}[{i}]", each) for i, each in enumerate(value)]
        return replace(self, arguments=arguments)

    def with_arguments(self, /, **changed: Any) -> "Call":
        return replace(self, arguments=self.arguments | changed)

    def cast(self, source: DType, target: DType) -> "Call":
        return self.with_tensors(lambda _, t: t.to(target) if t.dtype == source else t)

    def to(self, device: str) -> "Call":
        moved = self.with_tensors(lambda _, tensor: tensor.to(device))
        takes_device = self.op.model.signature.find("device", Base.DEVICE)
        return moved.with_arguments(device=device) if takes_device else moved

    def private(self) -> "Call":
        """With a copy of each tensor, which even a faulty op may have."""
        return self.with_tensors(lambda _, tensor: tensor.clone().rename(*tensor.names or [None]))

    def invoke(self, *, seed: int = 0, suffix: str = "", **extra: Any) -> Any:
        """Calls the op on these very tensors."""
        manual_seed(seed)
        return self.op.form(suffix)(**self.arguments, **extra)

    def outputs(self, returned: object) -> Outputs:
        """The results of `invoke`, and the arguments that the op may change."""
        changed = {label: t for label, t in self.tensors.items() if self.is_mutated(label)}
        return read_outputs(label_results(returned) | changed)

    def run(self, *, seed: int = 0) -> Outputs:
        call = self.private()
        return call.outputs(call.invoke(seed=seed))

    def _labelled_tensors(self) -> Iterator[tuple[str, Tensor]]:
        for name, value in self.arguments.items():
            if isinstance(value, Tensor):
                yield name, value
            elif _is_tensor_list(value):
                yield from ((f"{name}[{index}]", each) for index, each in enumerate(value))


def _is_tensor_list(value: object) -> bool:
    return isinstance(value, list | tuple) and any(isinstance(each, Tensor) for each in value)
