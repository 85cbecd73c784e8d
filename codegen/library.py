"""Checks a schema's entries against each other, and compiles them into a library."""

import graphlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from .bodies import Body, compile_body
from .catalogue import Catalogue
from .consistency import find_dtype_overload, find_inconsistencies
from .diagnostics import Diagnostics, MistakeError
from .entry import Entry, Schema
from .gradients import compile_gradient, passes_gradient
from .model import Check, Composite, Gradient, Kernels, Library, Op
from .samples import compile_reference, compile_samples
from .signature import BOOL, SCALAR, Type


def compile_library(schema: Schema, builtins: Schema | None, diagnostics: Diagnostics) -> Library:
    catalogue = Catalogue(schema, builtins)
    overloads: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in schema.entries:
        overloads[entry.signature.name].append(entry)
    first_defaults = {
        entry: first for group in overloads.values() for entry, first in _first_defaults(group)
    }

    ops = []
    for entry in schema.entries:
        mistakes = list(find_inconsistencies(entry, catalogue))
        _report(mistakes, diagnostics)
        samples = compile_samples(entry, catalogue, diagnostics)
        reference = compile_reference(entry, catalogue, diagnostics)
        with diagnostics.attempt():
            # A wrong policy does not stand in the way of checking the body.
            if all(mistake.location == entry.locations.get("autocast") for mistake in mistakes):
                checks, body, gradient = _compile_entry(entry, catalogue, diagnostics)
                twin = find_dtype_overload(entry, catalogue)
                contested = _contested_bool(entry, overloads[entry.signature.name])
                first = first_defaults[entry]
                op = Op(entry, checks, body, twin, first, contested, gradient)
                ops.append(replace(op, samples=samples, reference=reference))
    _report(_clashes(schema.entries), diagnostics)
    _report(_function_clashes(ops), diagnostics)
    _report(_cycles(ops), diagnostics)
    if not diagnostics.failures:
        known = _differentiable(ops, catalogue, diagnostics)
        ops = [replace(op, is_differentiable=known[op.entry]) for op in ops]
    return Library(schema.namespace, tuple(ops))


def _differentiable(
    ops: list[Op], catalogue: Catalogue, diagnostics: Diagnostics
) -> dict[Entry, bool]:
    """Whether a gradient can come back through each op, and through the built-in ones it calls."""
    by_entry = {op.entry: op for op in ops}
    known: dict[Entry, bool] = {}
    for entry in graphlib.TopologicalSorter(
        {**dict.fromkeys(by_entry, ()), **_calls(ops)}
    ).static_order():
        op = by_entry.get(entry)
        signature = entry.signature
        if (
            entry.is_constant
            or not signature.tensors
            or not any(r.is_tensor for r in signature.results)
        ):
            known[entry] = False
        elif op and isinstance(op.body, Composite) and not entry.grads:
            known[entry] = passes_gradient(op.body, known.__getitem__)
        elif entry.is_formula:
            gradient = op.gradient if op else _compile_entry(entry, catalogue, diagnostics)[2]
            known[entry] = gradient.kind == "ByRules"
        else:
            known[entry] = bool(entry.grads or entry.parts) or entry.body_kind != "kernels"
    return known


def _calls(ops: list[Op]) -> dict[Entry, list[Entry]]:
    """The ops that each op's forward may call."""
    bodies = ((op.entry, op.gradient if op.gradient.parts else op.body) for op in ops)
    return {
        entry: [callee.entry for callee in body.callees]
        for entry, body in bodies
        if isinstance(body, Composite | Gradient)
    }


def _compile_entry(
    entry: Entry, catalogue: Catalogue, diagnostics: Diagnostics
) -> tuple[tuple[Check, ...], Body, Gradient]:
    try:
        checks, body = compile_body(entry, catalogue, diagnostics)
        return checks, body, compile_gradient(entry, body, catalogue)
    except RecursionError:
        message = "with its lets and ops written out, the expression is too deep"
        raise MistakeError(entry.code.text.location, message, "split the op") from None


def _contested_bool(entry: Entry, overloads: list[Entry]) -> int | None:
    places = (
        position
        for other in overloads
        for position, (ours, theirs) in enumerate(zip(_types(entry), _types(other), strict=False))
        if ours == BOOL and theirs.present == SCALAR
    )
    return min(places, default=None)


def _report(mistakes: Iterable[MistakeError], diagnostics: Diagnostics) -> None:
    for mistake in mistakes:
        diagnostics.add(mistake.location, mistake.message, mistake.hint)


def _types(entry: Entry) -> tuple[Type, ...]:
    return tuple(argument.type for argument in entry.signature.arguments)


def _first_defaults(overloads: list[Entry]) -> Iterator[tuple[Entry, int]]:
    """Where each overload's C++ defaults start.

    C++ has defaults only at the end, and finds a call ambiguous where Python would take the first
    overload, so a later one gives up the defaults that would let it take an earlier one's calls.
    """
    taken = set(map(_types, overloads))
    for entry in overloads:
        arguments, types = entry.signature.arguments, _types(entry)
        first = len(arguments)
        while first and arguments[first - 1].default and types[: first - 1] not in taken:
            first -= 1
            taken.add(types[:first])
        yield entry, first


def _clashes(entries: tuple[Entry, ...]) -> Iterator[MistakeError]:
    owners: dict[object, Entry] = {}
    for entry in entries:
        signature = entry.signature
        name = signature.name
        # Each claim is something that only one entry can have, with the message for a second.
        claims: dict[object, str] = {
            entry.identifier: f"duplicate op '{signature.full_name}'",
            (name, _types(entry)): f"two overloads of '{name}' take the same types",
        }
        for claim, message in claims.items():
            first = owners.setdefault(claim, entry)
            if first is not entry:
                hint = f"see line {first.func.location.line + 1}; overloads need a '.name' each"
                yield MistakeError(entry.func.locate(0), message, hint)
                break
    by_name = {entry.signature.name: entry for entry in entries}
    for entry in entries:
        for suffix, is_derived in (("_", entry.has_in_place), ("_out", entry.has_out)):
            if is_derived and (other := by_name.get(entry.signature.name + suffix)):
                message = f"'{other.signature.name}' is derived from '{entry.signature.name}'"
                yield MistakeError(other.func.locate(0), message, "remove this entry, or rename it")


def _function_clashes(ops: list[Op]) -> Iterator[MistakeError]:
    """C++ cannot overload on the result alone."""
    results: dict[object, object] = {}
    for op in ops:
        if not isinstance(op.body, Kernels):
            continue
        for function in filter(None, (op.body.rule, *op.body.kernels)):
            if function.group in ("infer", "any"):
                signature = op.signature
                result = signature.result_type if function.group == "any" else None
                result_key = result or len(signature.new_results)
                key = (function.group, function.name, function.types)
                if results.setdefault(key, result_key) != result_key:
                    message = f"'{function.name}' also serves an op with other results"
                    yield MistakeError(op.location, message, "give this one its own function")


def _cycles(ops: list[Op]) -> Iterator[MistakeError]:
    calls = _calls(ops)
    while True:
        try:
            graphlib.TopologicalSorter(calls).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
        else:
            return
        path = " -> ".join(entry.signature.full_name for entry in cycle[:20])
        location = (cycle[0].parts or cycle[0].code).text.locate(0)
        yield MistakeError(location, f"the op calls itself: {path}", "ops cannot be recursive")
        del calls[cycle[0]]
