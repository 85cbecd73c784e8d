"""Decides how an op is differentiated, and compiles its `grad` key."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from .bodies import compile_composite
from .budget import Budget, SchemaBudget
from .catalogue import Catalogue
from .conversion import convert
from .diagnostics import MistakeError
from .entry import Entry
from .expressions import METHODS, ExpressionCompiler
from .formula import MAX_LOOPS, MAX_OPERANDS
from .formula_gradient import TooLargeError, compile_formula_gradient
from .model import Assignment, Body, Callee, Composite, Formula, Gradient, GradientRule
from .scope import Scope, variable
from .signature import FLOATING_DTYPES, Base, Expression, Type

_LAYOUT_ATTRIBUTES = ("shape", "ndim", "numel", "dtype", "is_floating", "compute_dtype", "meta")


def compile_gradient(
    entry: Entry, body: Body, catalogue: Catalogue, shared: SchemaBudget
) -> Gradient:
    if entry.is_constant:
        return Gradient("Constant")
    if isinstance(body, Formula) and not _gives_floats(entry, body):
        if not all(map(entry.is_constant_in, entry.grads_by_name)):
            message = "the formula gives no floats, so it cannot have a gradient"
            hint = "for a test, write 'where(test, 1.0, 0.0)'"
            raise MistakeError(entry.locations["grad"], message, hint)
        return Gradient("Constant")
    if isinstance(body, Formula):
        return _formula_gradient(entry, body, catalogue, shared)
    if entry.parts:
        parts = compile_composite(entry, entry.parts, catalogue, Budget(shared))
        return Gradient("ByParts", callees=parts.callees, parts=parts.result)
    if entry.grads:
        return _stated_gradient(entry, catalogue, Budget(shared))
    return Gradient("Missing" if entry.body_kind == "kernels" else "ByParts")


def _gives_floats(entry: Entry, formula: Formula) -> bool:
    """Whether a floating argument can lead to a floating result."""
    return bool({*entry.dtypes} & {*FLOATING_DTYPES}) and any(
        variant.result not in ("bool", "int64")
        and not variant.needs_integers
        and any(tensor.role != "condition" for tensor in variant.tensors)
        for variant in formula.variants
    )


def passes_gradient(composite: Composite, is_differentiable: Callable[[Entry], bool]) -> bool:
    """Whether some argument reaches the result through differentiable ops."""
    lets: dict[object, bool] = {}

    def passes(value: Expression) -> bool:
        if value.type.base not in (Base.TENSOR, Base.TUPLE) or value.kind == "attribute":
            return False
        if value.kind == "variable":
            return lets.get(value.value, True)
        if isinstance(value.value, Callee) and not is_differentiable(value.value.entry):
            return False
        return any(map(passes, value.operands))

    for name, value in composite.lets:
        lets[name] = passes(value)
    return passes(composite.result)


def _formula_gradient(
    entry: Entry, body: Formula, catalogue: Catalogue, shared: SchemaBudget
) -> Gradient:
    with suppress(TooLargeError):
        gradient = compile_formula_gradient(entry, catalogue, shared)
        if len(body.loops) + len(gradient.launches) <= MAX_LOOPS:
            return gradient
    if entry.grads:
        message = (
            f"a gradient can read {MAX_OPERANDS} tensors and as many numbers, "
            f"and have {MAX_LOOPS} kernels with those of its op"
        )
        raise MistakeError(entry.locations["grad"], message, "split the op")
    return Gradient("Missing")


def _stated_gradient(entry: Entry, catalogue: Catalogue, budget: Budget) -> Gradient:
    signature = entry.signature
    expressions = ExpressionCompiler(catalogue, budget, calls_ops=True, is_backward=True)
    scope = Scope.of_arguments(entry)
    grad = Expression("boxed", signature.result_type, value="grad")
    result = Expression("boxed", signature.result_type, value="result")
    scope = scope.with_name("grad", grad).with_name("result", result)
    by_name = {argument.name: argument for argument in signature.arguments}

    rules, assignments = [], []
    for names, code in entry.grads.items():
        if entry.is_constant_in(names[0]) or code.line == "0":
            is_constant = entry.is_constant_in(names[0])
            rules += [GradientRule(name, is_constant=is_constant) for name in names]
            continue
        types = tuple(by_name[name].type.present for name in names)
        wanted = Type(Base.TUPLE, items=types) if names[1:] else types[0]
        # An argument's own gradient is computed only if the argument is there.
        present = frozenset(() if names[1:] else [variable(by_name[names[0]])])
        term = scope.term(code)
        value = expressions.compile(term, present)
        converted = convert(value, wanted)
        if not converted:
            raise term.mistake(f"the gradient must be {wanted}, but is {value.type}")
        reads = frozenset(_reads(converted, len(signature.results)))
        rules += [GradientRule(name, reads, is_identity=converted == grad) for name in names]
        assignments.append(Assignment(names, converted))
    return Gradient("ByRules", tuple(rules), tuple(assignments), tuple(expressions.callees))


def _reads(value: Expression, results: int) -> Iterator[str | int]:
    """The arguments, by name, and the results, by number, whose elements it may need."""
    owner = value.operands[0] if value.operands else None
    if value.kind == "variable" and value.type.base is Base.TENSOR:
        yield str(value.value)
    elif value.kind == "boxed":
        yield from range(results) if value.value == "result" else ()
    elif value.kind == "get" and owner and owner.kind == "boxed":
        yield from [int(str(value.value))] if owner.value == "result" else ()
    else:
        looks_at_layout = (
            value.kind == "is_none"
            or (value.kind == "attribute" and value.value in _LAYOUT_ATTRIBUTES)
            or (value.kind == "helper" and value.value in (*METHODS, "length"))
        )
        skipped = int(looks_at_layout and owner is not None and _is_saved(owner))
        for operand in value.operands[skipped:]:
            yield from _reads(operand, results)


def _is_saved(value: Expression) -> bool:
    """Whether it only names a saved tensor, and computes nothing from one."""
    if value.kind in ("unwrap", "get"):
        return _is_saved(value.operands[0])
    return value.kind in ("variable", "boxed")
