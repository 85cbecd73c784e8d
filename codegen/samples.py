"""Compiles an entry's `test` key: its sample calls, and its reference."""

import ast
import math
from dataclasses import dataclass, replace
from typing import Any

from .catalogue import Catalogue, MismatchError, bind, keywords_of
from .diagnostics import Diagnostics, quoted, suggest
from .entry import Entry
from .expressions import ExpressionCompiler
from .model import Sample, SampleTensor
from .parse_signature import MAX_LIST_SIZE
from .scope import Scope, Term
from .signature import (
    DTYPE,
    FLOAT,
    INT,
    INT_LIST,
    SCALAR,
    Base,
    Expression,
    Parameter,
    Signature,
    Type,
    literal,
)
from .syntax import Code

MAX_ELEMENTS = 1 << 24

_RANGES = {
    "uint8": range(256),
    **{f"int{bits}": range(-(2 ** (bits - 1)), 2 ** (bits - 1)) for bits in (8, 16, 32)},
}
_SIZE = Parameter("size", INT_LIST)
_OPTIONS = tuple(
    Parameter(name, kind, default=literal(None), keyword_only=True)
    for name, kind in (("dtype", DTYPE), ("names", Type(Base.DIMNAME, is_list=True)))
)
_MAKERS = {
    name: Signature(name, name, "", (*arguments, *_OPTIONS), ())
    for name, arguments in {
        "randn": (_SIZE,),
        "rand": (_SIZE,),
        "uniform": (Parameter("low", FLOAT), Parameter("high", FLOAT), _SIZE),
        "randint": (Parameter("low", INT), Parameter("high", INT), _SIZE),
        "tensor": (Parameter("data", SCALAR),),
    }.items()
}


def compile_samples(
    entry: Entry, catalogue: Catalogue, diagnostics: Diagnostics
) -> tuple[Sample, ...]:
    samples = []
    for code in entry.test.samples:
        with diagnostics.attempt():
            reader = _SampleReader(ExpressionCompiler(catalogue, calls_ops=False))
            samples.append(reader.read(code, entry))
    return tuple(samples)


def compile_reference(
    entry: Entry, catalogue: Catalogue, diagnostics: Diagnostics
) -> Expression | None:
    code = entry.test.reference
    if code is None:
        return None
    with diagnostics.attempt():
        # Unlike a body it sees no lets, which could hide the same mistake in both.
        term = Scope.of_arguments(entry).term(code)
        signature = entry.signature
        if not signature.results:
            raise term.mistake("the op has no result to compare", "remove the reference")
        expressions = ExpressionCompiler(catalogue, calls_ops=True)
        reference = expressions.expect(term, signature.result_type)
        if any(callee.entry is entry for callee in expressions.callees):
            raise term.mistake("the reference calls the op itself", "write it with other ops")
        return reference
    return None


@dataclass(frozen=True)
class _SampleReader:
    expressions: ExpressionCompiler

    def read(self, code: Code, entry: Entry) -> Sample:
        term = Scope(entry, {}).term(code)
        signature = entry.signature
        if _called_name(term) != signature.name:
            hint = f"write it as '{signature.name}(randn([2, 3]), ...)'"
            raise term.mistake(f"a sample must be a call of '{signature.name}'", hint)
        given = _bind(term, signature)
        listed = (argument for argument in signature.arguments if argument.name in given)
        return Sample(code.line, {a.name: self._argument(given[a.name], a.type) for a in listed})

    def _argument(
        self, term: Term, wanted: Type
    ) -> Expression | SampleTensor | tuple[SampleTensor, ...]:
        if wanted.base is not Base.TENSOR or (wanted.optional and term.text == "None"):
            return self.expressions.expect(term, wanted)
        if not wanted.is_list:
            return self._tensor(term)
        if not isinstance(term.node, ast.List | ast.Tuple):
            raise term.mistake("expected a list of tensors", "write '[randn([2]), randn([3])]'")
        return tuple(self._tensor(term.at(item)) for item in term.node.elts)

    def _tensor(self, term: Term) -> SampleTensor:
        maker = _called_name(term)
        if maker not in _MAKERS:
            message = f"expected a tensor, such as randn([2, 3]), but found {quoted(term.text)}"
            raise term.mistake(message, suggest(maker, _MAKERS))
        signature = _MAKERS[maker]
        terms = _bind(term, signature)
        given = {
            each.name: self._constant(terms[each.name], each.type)
            for each in signature.arguments
            if each.name in terms and each.name != "data"
        }
        if maker == "tensor":
            sizes, values = self._data(terms["data"])
            is_bool = bool(values) and all(isinstance(value, bool) for value in values)
            is_floating = not values or any(isinstance(value, float) for value in values)
            tensor = SampleTensor(sizes, is_floating, "bool" if is_bool else None, values=values)
        else:
            bounds = None if maker == "randn" else (given.get("low", 0.0), given.get("high", 1.0))
            if bounds and not (bounds[0] < bounds[1] and math.isfinite(bounds[1] - bounds[0])):
                raise term.mistake("low must be less than high, and both must be finite")
            tensor = SampleTensor(given["size"], maker != "randint", bounds=bounds)
        tensor = replace(
            tensor, dtype=given.get("dtype", tensor.dtype), names=given.get("names", ())
        )
        _check_sizes(term, tensor)
        _check_range(term, tensor)
        return tensor

    def _data(self, term: Term) -> tuple[tuple[int, ...], tuple[float, ...]]:
        """The sizes and the elements of nested lists."""
        if not isinstance(term.node, ast.List | ast.Tuple):
            return (), (self._constant(term, SCALAR),)
        rows = [self._data(term.at(item)) for item in term.node.elts]
        if len({sizes for sizes, _ in rows}) > 1:
            raise term.mistake("the items of this list differ in their sizes")
        inner = rows[0][0] if rows else ()
        return (len(rows), *inner), tuple(value for _, values in rows for value in values)

    def _constant(self, term: Term, wanted: Type) -> Any:
        def value_of(expression: Expression) -> object:
            if expression.kind == "cast":
                return value_of(expression.operands[0])
            if expression.kind == "list":
                return tuple(map(value_of, expression.operands))
            if not expression.is_literal:
                raise term.mistake(f"{quoted(term.text)} must be written out here")
            return expression.value

        return value_of(self.expressions.expect(term, wanted))


def _check_sizes(term: Term, tensor: SampleTensor) -> None:
    sizes = tensor.sizes
    if any(size < 0 for size in sizes):
        raise term.mistake("a size must not be negative")
    if len(sizes) > MAX_LIST_SIZE or math.prod(max(size, 1) for size in sizes) > MAX_ELEMENTS:
        message = f"a sample has at most {MAX_LIST_SIZE} dimensions and {MAX_ELEMENTS} elements"
        raise term.mistake(message, "make it smaller")
    if tensor.names and not len(tensor.names) == len(set(tensor.names)) == len(sizes):
        raise term.mistake(f"expected {len(sizes)} different names, one for each dimension")
    for name in tensor.names:
        if not name.isidentifier():
            raise term.mistake(f"{quoted(name)} cannot name a dimension", "use an identifier")


def _check_range(term: Term, tensor: SampleTensor) -> None:
    held = _RANGES.get(tensor.dtype or "")
    if held is None or tensor.is_floating:
        return
    extremes = (tensor.bounds[0], tensor.bounds[1] - 1) if tensor.bounds else tensor.values
    if any(not held.start <= value < held.stop for value in extremes or ()):
        message = f"{tensor.dtype} holds only {held.start} to {held.stop - 1}"
        raise term.mistake(message, "change the numbers, or the dtype")


def _called_name(term: Term) -> str:
    match term.node:
        case ast.Call(func=ast.Name(id=name)):
            return name
    return ""


def _bind(term: Term, signature: Signature) -> dict[str, Term]:
    assert isinstance(term.node, ast.Call)
    try:
        given = bind(signature, term.node.args, keywords_of(term.node))
    except MismatchError as mismatch:
        hint = f"its arguments are {', '.join(each.name for each in signature.arguments)}"
        raise term.mistake(f"this does not fit '{signature.name}': {mismatch}", hint) from None
    return {name: term.at(node) for name, node in given.items()}
