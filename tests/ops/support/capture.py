"""Finding the ATen call that one of PyTorch's Python functions makes."""

from dataclasses import dataclass

import torch
from torch.utils._python_dispatch import TorchDispatchMode

import opsmith

from .exchange import describe, map_values, to_opsmith

# Every tensor of ours is strided and unpinned, and there is one generator.
_KEYWORDS_THAT_WE_LACK = ("layout", "pin_memory", "generator")


@dataclass(frozen=True)
class Call:
    """A call of an ATen op, which either library can run."""

    op: torch._ops.OpOverload
    args: list
    kwargs: dict

    @property
    def name(self):
        return self.op.overloadpacket.__name__

    @property
    def out_names(self):
        return [argument.name for argument in self.op._schema.arguments if argument.is_out]

    def __getitem__(self, name):
        """The argument of that name, or its default, or None if the op has none."""
        for position, argument in enumerate(self.op._schema.arguments):
            if argument.name == name:
                given = self.args[position : position + 1]
                return given[0] if given else self.kwargs.get(name, argument.default_value)
        return None

    def __str__(self):
        return f"{self.op.__name__} of {describe(self.args)} {describe(self.kwargs)}"

    def map(self, function):
        return Call(self.op, map_values(function, self.args), map_values(function, self.kwargs))

    def run_in_torch(self):
        return self.op(*self.args, **self.kwargs)

    def run_in_opsmith(self):
        kwargs = {key: v for key, v in self.kwargs.items() if key not in _KEYWORDS_THAT_WE_LACK}
        if outs := [kwargs.pop(name) for name in self.out_names]:
            kwargs["out"] = outs if len(outs) > 1 else outs[0]
        return getattr(opsmith, self.name)(*to_opsmith(self.args), **to_opsmith(kwargs))


def capture(names, function, *args, **kwargs):
    """The first call that `function` makes to an op with one of these names, or None.

    That call is not run, nor is anything after it.
    """
    try:
        # Without autograd, a composite op reaches the mode whole.
        with torch.inference_mode(), _StopAt(names):
            function(*args, **kwargs)
    except _Found as found:
        return found.args[0]
    return None


class _Found(BaseException):
    pass


class _StopAt(TorchDispatchMode):
    def __init__(self, names):
        super().__init__()
        self.names = names

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # skipping it would import it, which takes seconds

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        call = Call(op, list(args), kwargs or {})
        if call.name in self.names:
            raise _Found(call)
        with self:
            result = op.decompose(*call.args, **call.kwargs)
        return call.run_in_torch() if result is NotImplemented else result
