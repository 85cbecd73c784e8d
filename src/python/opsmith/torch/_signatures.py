"""An op's signature as PyTorch's dispatcher reads it, and calls in that form."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch

from ._description import Op, Parameter, Values
from ._expressions import evaluate

HIDDEN_NAMESPACE = "opsmith_detail"

# PyTorch's parser takes these by their numbers.
_ENUMERATORS: dict[object, int] = {
    torch.uint8: 0,
    torch.int8: 1,
    torch.int16: 2,
    torch.int32: 3,
    torch.int64: 4,
    torch.float16: 5,
    torch.float32: 6,
    torch.float64: 7,
    torch.bool: 11,
    torch.bfloat16: 15,
    torch.contiguous_format: 0,
    torch.channels_last: 2,
}


def public_name(op: Op, in_place: bool = False) -> str:
    """Without the namespace."""
    return ".".join(filter(None, (op.schema.name + "_" * in_place, op.schema.overload)))


def hidden_name(op: Op, role: str) -> str:
    return f"{op.schema.library}__{op.schema.name}__{op.schema.overload}__{role}"


@cache
def public_op(op: Op, in_place: bool = False) -> Any:
    packet = getattr(getattr(torch.ops, op.schema.library), op.schema.name + "_" * in_place)
    return getattr(packet, op.schema.overload or "default")


@cache
def hidden_op(op: Op, role: str) -> Any:
    return getattr(getattr(torch.ops, HIDDEN_NAMESPACE), hidden_name(op, role)).default


def call_public(op: Op, values: Values, in_place: bool = False) -> Any:
    keywords = {p.name: v for p, v in zip(op.arguments, values, strict=True) if p.keyword_only}
    return public_op(op, in_place)(*values[: len(values) - len(keywords)], **keywords)


def make_binder(op: Op) -> Callable[[tuple[Any, ...], dict[str, Any]], Values]:
    """Gives a function from what a kernel is passed, which lacks defaults, to all the values."""
    count = len(op.arguments)
    defaults = [(each.name, each.default and evaluate(each.default, {})) for each in op.arguments]
    placeholders = [
        (index, placeholder)
        for index, argument in enumerate(op.arguments)
        if (placeholder := _placeholder(argument, defaults[index][1])) is not None
    ]

    def bind(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Values:
        if len(args) == count and not placeholders:
            return args
        values = [*args, *(kwargs.get(name, default) for name, default in defaults[len(args) :])]
        for index, placeholder in placeholders:
            if type(values[index]) is type(placeholder) and values[index] == placeholder:
                values[index] = defaults[index][1]
        return values

    return bind


def public_signature(op: Op, arguments: Sequence[Parameter], results: Sequence[Parameter]) -> str:
    in_lists = {result.alias for result in op.new_results if result.is_list}
    texts = [
        declare(each, " -> *" * (each.alias in in_lists)) + _default_text(each)
        for each in arguments
    ]
    if keywords := sum(each.keyword_only for each in arguments):
        texts.insert(len(texts) - keywords, "*")
    return signature(texts, [declare(each) for each in results])


def signature(arguments: Sequence[str], results: Sequence[str]) -> str:
    return f"({', '.join(arguments)}) -> ({', '.join(results)})"


def declare(parameter: Parameter, alias_suffix: str = "") -> str:
    text = _symbolic_type(parameter)
    if parameter.alias:
        text += f"({parameter.alias}{'!' * parameter.mutated}{alias_suffix})"
    if parameter.is_list:
        text += f"[{parameter.repeat or ''}]"
    return f"{text}{'?' * parameter.optional} {parameter.name}".rstrip()


def _symbolic_type(parameter: Parameter) -> str:
    """An `int` or a `float` would fix the size that it was computed from."""
    if parameter.base == "int" and not parameter.repeat:  # `SymInt[N]` takes no single value
        return "SymInt"
    return "Scalar" if parameter.base == "float" and not parameter.is_list else parameter.base


def _default_text(argument: Parameter) -> str:
    if argument.default is None:
        return ""
    default = evaluate(argument.default, {})
    placeholder = _placeholder(argument, default)
    return f"={_literal(default if placeholder is None else placeholder)}"


def _placeholder(argument: Parameter, default: Any) -> Any:
    """What is written for a default that PyTorch's parser refuses, or else None."""
    if isinstance(default, list):
        if argument.optional:
            return -sys.maxsize
        return None if all(map(math.isfinite, default)) else [sys.float_info.max]
    if isinstance(default, float) and not math.isfinite(default):
        return math.copysign(sys.float_info.max, default)
    return None


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, str | torch.device):
        escaped = str(value).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        return f'"{escaped}"'
    is_enumerator = isinstance(value, torch.dtype | torch.memory_format)
    return repr(_ENUMERATORS[value] if is_enumerator else value)
