"""An op as JSON, which its library carries so that the PyTorch bridge needs no schema file.

It holds what the compiled code cannot give for symbolic sizes or for another framework's tensors.
An expression is `[kind, value, *operands]`, with the kinds of templates/expression.j2.
src/python/opsmith/torch/_description.py reads it.
"""

import json

from .model import Callee, Choice, Composite, Formula, Kernels, Op, Variant
from .signature import DTYPE, MEMORY_FORMAT, Expression, Parameter

_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def describe(op: Op) -> str:
    entry, gradient = op.entry, op.gradient
    fields: dict[str, object] = {
        "arguments": [*map(_parameter, op.signature.arguments)],
        "results": [*map(_parameter, op.signature.results)],
        "body": entry.body_kind,
        "has_in_place": entry.has_in_place,
        "instead": entry.instead,
        "dtype_overload": op.dtype_overload and op.dtype_overload.signature.full_name,
        "gradient": gradient.kind,
        "reads": {rule.argument: sorted(rule.reads, key=str) for rule in gradient.rules},
        "constants": [rule.argument for rule in gradient.rules if rule.is_constant],
        "parts": gradient.parts and _expression(gradient.parts),
    }
    match op.body:
        case Formula(tree=tree):
            fields["operands"] = _operands(tree)
        case Composite(lets=lets, result=result):
            fields["lets"] = [(name, _expression(value)) for name, value in lets]
            fields["parts"] = _expression(result)
        case Kernels(shape=Expression() as shape):
            fields["shape"] = _expression(shape)
    if fields["parts"]:
        fields["checks"] = [
            (check.text, _expression(check.test), [(t, _expression(e)) for t, e in check.shown])
            for check in op.checks
        ]
    return _ENCODER.encode(_without_blanks(fields))


def _without_blanks(fields: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value}


def _parameter(parameter: Parameter) -> dict[str, object]:
    return _without_blanks(
        {
            "name": parameter.name,
            "base": parameter.type.base,
            "is_list": parameter.type.is_list,
            "repeat": parameter.type.size,
            "optional": parameter.type.optional,
            "keyword_only": parameter.keyword_only,
            "alias": parameter.alias,
            "mutated": parameter.mutated,
            "default": parameter.default and _expression(parameter.default),
        }
    )


def _operands(tree: Choice[Variant] | Variant) -> list[object]:
    """An expression for the list of tensors that a formula broadcasts."""
    if isinstance(tree, Variant):
        return ["list", None, *(_expression(tensor.value) for tensor in tree.tensors)]
    if_true, if_false = _operands(tree.if_true), _operands(tree.if_false)
    if if_true == if_false:
        return if_true
    return ["conditional", None, _expression(tree.test), if_true, if_false]


def _expression(expression: Expression) -> list[object]:
    kind, value = expression.kind, expression.value
    if isinstance(value, Callee):
        value = (value.entry.namespace, value.entry.signature.full_name, value.in_place)
    elif kind == "cast":
        value = None if expression.type.is_list else expression.type.base
    elif kind == "literal" and value and expression.type.present in (DTYPE, MEMORY_FORMAT):
        kind = "named"
    return [kind, value, *map(_expression, expression.operands)]
