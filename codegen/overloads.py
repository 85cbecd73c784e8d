"""How the ops of one name bear on each other, and the C++ functions that they cannot both have."""

from collections.abc import Iterator

from .catalogue import Catalogue
from .diagnostics import MistakeError
from .entry import Entry
from .model import Kernels, Op
from .signature import BOOL, SCALAR, TENSOR, Type

MAX_OVERLOADS = 64


def find_dtype_overload(entry: Entry, catalogue: Catalogue) -> Entry | None:
    """The overload that takes the same arguments, perhaps as optional ones, and then a dtype."""
    signature = entry.signature
    for callee in catalogue.overloads(signature.name, entry):
        other = callee.entry
        theirs = other.signature.arguments
        if (
            other.namespace == entry.namespace
            and other.signature.result_type == signature.result_type
            and len(theirs) == len(signature.arguments) + 1
            and theirs[-1] == other.dtype_argument
            and all(
                ours.type in (their.type, their.type.present)
                for ours, their in zip(signature.arguments, theirs, strict=False)
            )
        ):
            return other
    return None


def contested_bool(entry: Entry, overloads: list[Entry]) -> int | None:
    """The place of its first bool argument in which another overload takes a Scalar."""
    places = (
        position
        for other in overloads
        if other is not entry
        for position, (ours, theirs) in enumerate(zip(_types(entry), _types(other), strict=False))
        if ours == BOOL and theirs.present == SCALAR
    )
    return min(places, default=None)


def first_defaults(overloads: list[Entry]) -> Iterator[tuple[Entry, int]]:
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


def find_clashes(entries: tuple[Entry, ...]) -> Iterator[MistakeError]:
    owners: dict[object, Entry] = {}
    for entry in entries:
        signature = entry.signature
        name = signature.name
        # Each claim is something that only one entry can have, with the message for a second.
        claims: dict[object, str] = {
            entry.identifier: f"duplicate op '{signature.full_name}'",
            (name, _types(entry)): f"two overloads of '{name}' take the same types",
        }
        if entry.has_out:
            # C++ cannot overload on the result alone.
            outputs = (TENSOR,) * len(signature.results)
            message = f"the out= forms of two overloads of '{name}' take the same types in C++"
            claims[name, "out", outputs + _types(entry)] = message
        for claim, message in claims.items():
            first = owners.setdefault(claim, entry)
            if first is not entry:
                advice = "overloads need a '.name' each" if isinstance(claim, str) else "rename one"
                hint = f"see line {first.func.location.line + 1}; {advice}"
                yield MistakeError(entry.func.locate(0), message, hint)
                break
    by_name = {entry.signature.name: entry for entry in entries}
    for entry in entries:
        for suffix, is_derived in (("_", entry.has_in_place), ("_out", entry.has_out)):
            if is_derived and (other := by_name.get(entry.signature.name + suffix)):
                message = f"'{other.signature.name}' is derived from '{entry.signature.name}'"
                yield MistakeError(other.func.locate(0), message, "remove this entry, or rename it")


def find_function_clashes(ops: list[Op]) -> Iterator[MistakeError]:
    """C++ cannot overload on the result alone."""
    results: dict[object, object] = {}
    for op in ops:
        for function in op.body.functions if isinstance(op.body, Kernels) else ():
            if function.group in ("infer", "any"):
                signature, is_rule = op.signature, function.group == "infer"
                result = len(signature.new_results) if is_rule else signature.result_type
                key = (function.group, function.name, function.types)
                if results.setdefault(key, result) != result:
                    message = f"'{function.name}' also serves an op with other results"
                    yield MistakeError(op.location, message, "give this one its own function")


def _types(entry: Entry) -> tuple[Type, ...]:
    return tuple(argument.type for argument in entry.signature.arguments)
