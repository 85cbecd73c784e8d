"""Autocast done by hand, from the rules of docs/autocast.md."""

import torch

from .exchange import map_tensors, tensors_in

ELIGIBLE = (torch.float16, torch.bfloat16, torch.float32)


def cast_by_hand(case, policy, low, arguments):
    """The arguments with which the op must run in a region whose low type is `low`."""
    dtypes = [tensor.dtype for tensor in tensors_in(arguments)]
    if policy in ("set_dtype", "append_dtype"):
        takes_float32 = dtypes[0] in ELIGIBLE and arguments.get("dtype") is None
        if takes_float32 and policy == "append_dtype":
            arguments = {"p": 2} | arguments  # the overloads with a dtype give p no default
        return arguments | {"dtype": torch.float32} if takes_float32 else arguments
    eligible = set(dtypes).intersection(ELIGIBLE)
    if policy == "none" or (policy == "promote" and len(eligible) <= 1):
        return arguments
    target = low if policy == "fp16" else torch.float32

    def cast(tensor):
        return tensor.to(target) if tensor.dtype in ELIGIBLE else tensor

    changed = {argument.name for argument in case.entry.signature.arguments if argument.mutated}
    return {
        name: value if name in changed else map_tensors(cast, value)
        for name, value in arguments.items()
    }
