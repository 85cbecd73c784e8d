"""An op's autocast policy, applied inside torch.autocast; see docs/autocast.md."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import torch

from ._description import Op, Values, ops_of
from ._signatures import call_public
from ._values import map_tensors, tensors_of

DISPATCH_KEYS = {"cpu": "AutocastCPU", "cuda": "AutocastCUDA"}

_ELIGIBLE = (torch.float16, torch.bfloat16, torch.float32)
_KEYS = torch.DispatchKeySet(torch.DispatchKey.AutocastCPU).add(torch.DispatchKey.AutocastCUDA)

without_autocast = partial(torch._C._ExcludeDispatchKeyGuard, _KEYS)


def run_with_policy(op: Op, values: Values, device_type: str, in_place: bool) -> Any:
    policy = op.schema.autocast
    if policy == "banned":
        advice = f"use {op.instead} instead, or " if op.instead else ""
        raise RuntimeError(
            f"{op.schema.name}{'_' * in_place}: this op is banned under autocast; "
            f"{advice}call it in a region that is not enabled"
        )
    with without_autocast():
        if not in_place:
            op, values = _apply(op, policy, list(values), device_type)
        return call_public(op, values, in_place)


def _apply(op: Op, policy: str, values: list[Any], device_type: str) -> tuple[Op, Values]:
    """The overload to call, and its values."""
    read = [i for i, each in enumerate(op.arguments) if each.is_tensor and not each.mutated]

    def is_eligible(tensor: torch.Tensor) -> bool:
        return tensor.dtype in _ELIGIBLE and tensor.device.type == device_type

    def cast(dtype: torch.dtype) -> Callable[[torch.Tensor], torch.Tensor]:
        return lambda tensor: tensor.to(dtype) if is_eligible(tensor) else tensor

    if policy in ("set_dtype", "append_dtype"):
        if not any(map(is_eligible, tensors_of(values[read[0]])[:1])):
            return op, values
        if policy == "append_dtype":
            return ops_of(op.schema.library)[op.dtype_overload], [*values, torch.float32]
        place = [each.name for each in op.arguments].index("dtype")
        values[place] = values[place] or torch.float32
        return op, values

    target = torch.get_autocast_dtype(device_type) if policy == "fp16" else torch.float32
    if policy == "promote":
        dtypes = [t.dtype for i in read for t in tensors_of(values[i]) if is_eligible(t)]
        target = reduce(torch.promote_types, dtypes or [target])
    for index in read:
        values[index] = map_tensors(cast(target), values[index])
    return op, values
