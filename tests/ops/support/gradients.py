"""The gradients of a call in either library, for the same gradients of its results."""

import torch

import opsmith

from .exchange import map_tensors, tensors_in, to_opsmith, to_torch

_RUNNING = {"running_mean", "running_var"}

# The floating arguments of differentiable ops that have no gradient, as in PyTorch.
WITHOUT_GRADIENT = {
    "batch_norm": _RUNNING,
    "cross_entropy_loss": {"weight"},
    "instance_norm": _RUNNING,
    "multi_margin_loss": {"weight"},
    "nll_loss": {"weight"},
    "nll_loss2d": {"weight"},
    "to": {"other"},
}

DIFFERENTIABLE = {
    ".".join(filter(None, (schema.name, schema.overload)))
    for schema in opsmith.schemas()
    if schema.differentiable
}


def is_floating(tensor):
    return tensor.dtype.is_floating_point


def variables_of(name, arguments):
    """The names of the arguments that can have a gradient."""
    return [
        key
        for key, value in arguments.items()
        if key not in WITHOUT_GRADIENT.get(name, ()) and any(map(is_floating, tensors_in(value)))
    ]


def weights_for(results):
    """A gradient for each result. Its elements are exact in every floating dtype."""
    generator = torch.Generator().manual_seed(0)
    steps = (torch.randint(-16, 17, list(r.shape), generator=generator) for r in results)
    return [step.double() / 8 for step in steps]


def gradients_of(run, arguments, variables, lay_out=lambda gradient: gradient):
    """The gradients of the variables' floating tensors, on the CPU.

    The arguments may be of either library. `run` is given them, and returns the results.
    """
    leaves = []

    def track(tensor):
        if not is_floating(tensor):
            return tensor
        leaves.append(tensor.detach().requires_grad_())
        return leaves[-1]

    tracked = arguments | {key: map_tensors(track, arguments[key]) for key in variables}
    results = [result for result in tensors_in(run(tracked)) if is_floating(result)]
    for result, weight in zip(results, weights_for(results), strict=True):
        is_ours = isinstance(result, opsmith.Tensor)
        gradient = (to_opsmith(weight) if is_ours else weight).to(result.device, result.dtype)
        if result.requires_grad:
            result.backward(lay_out(gradient), retain_graph=True)
    return [_gradient_of(leaf) for leaf in leaves]


def _gradient_of(leaf):
    if leaf.grad is None:
        dtype = leaf.dtype if isinstance(leaf, torch.Tensor) else getattr(torch, leaf.dtype.name)
        return torch.zeros(leaf.shape, dtype=dtype)
    return leaf.grad.to_dense() if isinstance(leaf, torch.Tensor) else to_torch(leaf.grad)
