"""Checks a schema's entries against each other, and compiles them into a library."""

import graphlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from . import overloads
from .bodies import compile_body
from .budget import MAX_WORK, TOO_DEEP, Budget, SchemaBudget
from .catalogue import Catalogue
from .consistency import find_inconsistencies
from .diagnostics import AlreadyReportedError, Diagnostics, MistakeError
from .entry import Entry, Schema
from .gradients import compile_gradient, passes_gradient
from .model import Body, Check, Composite, Gradient, Library, Op
from .samples import compile_reference, compile_samples


def compile_library(schema: Schema, builtins: Schema | None, diagnostics: Diagnostics) -> Library:
    compiler = _Compiler(schema, builtins, diagnostics)
    ops = compiler.compile_ops()
    calls = _calls(ops)
    _report(overloads.find_clashes(schema.entries), diagnostics)
    _report(overloads.find_function_clashes(ops), diagnostics)
    _report(_cycles(calls), diagnostics)
    if not diagnostics.failures:
        known = compiler.find_differentiable(ops, calls)
        ops = [replace(op, is_differentiable=True) if known[op.entry] else op for op in ops]
    return Library(schema.namespace, tuple(ops))


class _Compiler:
    def __init__(self, schema: Schema, builtins: Schema | None, diagnostics: Diagnostics) -> None:
        self._entries = schema.entries
        self._catalogue = Catalogue(schema, builtins)
        self._diagnostics = diagnostics
        self._budget = SchemaBudget()
        self._overloads: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in schema.entries:
            group = self._overloads[entry.signature.name]
            group.append(entry)
            if len(group) > overloads.MAX_OVERLOADS:
                message = f"an op has at most {overloads.MAX_OVERLOADS} overloads"
                raise MistakeError(entry.func.locate(0), message, "give some another name")
        groups = map(overloads.first_defaults, self._overloads.values())
        self._first_defaults = {entry: first for group in groups for entry, first in group}

    def compile_ops(self) -> list[Op]:
        """Those that have no mistake."""
        ops = []
        for entry in self._entries:
            with self._diagnostics.attempt():
                ops.append(self._compile_op(entry))
            if self._budget.is_spent:
                break
        return ops

    def find_differentiable(
        self, ops: list[Op], calls: dict[Entry, list[Entry]]
    ) -> dict[Entry, bool]:
        """Whether a gradient can come back through each op, and the built-in ones that it calls."""
        by_entry = {op.entry: op for op in ops}
        known: dict[Entry, bool] = {}
        others = (entry for entry in by_entry if entry not in calls)
        for entry in dict.fromkeys([*others, *graphlib.TopologicalSorter(calls).static_order()]):
            op, signature = by_entry.get(entry), entry.signature
            gives_tensors = any(result.is_tensor for result in signature.results)
            if entry.is_constant or not signature.tensors or not gives_tensors:
                known[entry] = False
            elif op and isinstance(op.body, Composite) and not entry.grads:
                known[entry] = passes_gradient(op.body, known.__getitem__)
            elif entry.is_formula:
                gradient = op.gradient if op else self._compile_parts(entry)[2]
                known[entry] = gradient.kind == "ByRules"
            else:
                known[entry] = bool(entry.grads or entry.parts) or entry.body_kind != "kernels"
        return known

    def _compile_op(self, entry: Entry) -> Op:
        catalogue, diagnostics = self._catalogue, self._diagnostics
        mistakes = list(find_inconsistencies(entry, catalogue))
        _report(mistakes, diagnostics)
        samples = compile_samples(entry, catalogue, diagnostics)
        reference = compile_reference(entry, catalogue, diagnostics)
        # A wrong policy does not stand in the way of checking the body.
        if any(mistake.location != entry.locations.get("autocast") for mistake in mistakes):
            raise AlreadyReportedError
        checks, body, gradient = self._compile_parts(entry)
        return Op(
            entry,
            checks,
            body,
            dtype_overload=overloads.find_dtype_overload(entry, catalogue),
            first_default=self._first_defaults[entry],
            contested_bool=overloads.contested_bool(entry, self._overloads[entry.signature.name]),
            gradient=gradient,
            samples=samples,
            reference=reference,
        )

    def _compile_parts(self, entry: Entry) -> tuple[tuple[Check, ...], Body, Gradient]:
        catalogue, shared = self._catalogue, self._budget
        shared.allow_entry()
        try:
            checks, body = compile_body(entry, catalogue, Budget(shared), self._diagnostics)
            return checks, body, compile_gradient(entry, body, catalogue, shared)
        except RecursionError:
            shared.left -= MAX_WORK  # finding that out took about as long
            raise MistakeError(entry.code.text.location, TOO_DEEP, "split the op") from None


def _calls(ops: list[Op]) -> dict[Entry, list[Entry]]:
    """The ops that each op's forward may call."""
    bodies = ((op.entry, op.gradient if op.gradient.parts else op.body) for op in ops)
    return {
        entry: [callee.entry for callee in body.callees]
        for entry, body in bodies
        if isinstance(body, Composite | Gradient)
    }


def _report(mistakes: Iterable[MistakeError], diagnostics: Diagnostics) -> None:
    for mistake in mistakes:
        diagnostics.add(mistake.location, mistake.message, mistake.hint)


def _cycles(calls: dict[Entry, list[Entry]]) -> Iterator[MistakeError]:
    """One walk finds them all. graphlib stops at the first."""
    finished: set[Entry] = set()
    for start in calls:
        # The ops from `start` to the present one, each with the callees that it has left.
        path = {} if start in finished else {start: iter(calls[start])}
        while path:
            callee = next(next(reversed(path.values())), None)
            if callee is None:
                finished.add(path.popitem()[0])
            elif callee in path:
                walked = list(path)
                cycle = [*walked[walked.index(callee) :], callee]
                shown = " -> ".join(entry.signature.full_name for entry in cycle[:20])
                location = (callee.parts or callee.code).text.locate(0)
                yield MistakeError(
                    location, f"the op calls itself: {shown}", "ops cannot be recursive"
                )
                finished.update(path)
                path.clear()
            elif callee in calls and callee not in finished:
                path[callee] = iter(calls[callee])
