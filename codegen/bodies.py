"""Compiles an entry's body and its `require`s."""

import ast

from . import names
from .budget import Budget
from .catalogue import Catalogue
from .conversion import convert
from .diagnostics import AlreadyReportedError, Diagnostics, MistakeError, quoted
from .entry import Entry
from .expressions import FUNCTIONS, ExpressionCompiler, check_can_hold, unknown_op
from .formula import compile_formula
from .lowering import Lowering, unknown_function
from .model import Body, Check, Composite, Function, Kernels
from .primitives import INTRINSICS
from .scope import Scope, Term, variable
from .signature import INT_LIST, NONE, Base, Expression
from .syntax import Code

_FUNCTIONS = frozenset([*FUNCTIONS, *INTRINSICS])


def compile_body(
    entry: Entry, catalogue: Catalogue, budget: Budget, diagnostics: Diagnostics
) -> tuple[tuple[Check, ...], Body]:
    _check_names(entry, catalogue, diagnostics)
    expressions = ExpressionCompiler(catalogue, budget, calls_ops=False)
    scope = Scope.of_arguments(entry)
    if entry.is_formula:
        scope = scope.with_lets_inlined()
    checks, on_elements = [], []
    for term in map(scope.term, entry.requires):
        with diagnostics.attempt():
            if entry.is_formula and Lowering(entry, expressions, {}).reads_elements(term):
                on_elements.append(term)
            else:
                checks.append(expressions.check(term))

    if entry.is_formula:
        return tuple(checks), compile_formula(scope, on_elements, expressions)
    if entry.body_kind == "composite":
        return tuple(checks), compile_composite(entry, entry.code, catalogue, budget)
    return tuple(checks), _kernels(scope, expressions)


def _check_names(entry: Entry, catalogue: Catalogue, diagnostics: Diagnostics) -> None:
    """Reports every syntax error and unknown name, where compiling would stop at the first."""
    failures = diagnostics.failures

    def check(code: Code, scope: Scope, *, is_function: bool = False) -> None:
        with diagnostics.attempt():
            term = scope.term(code)
            if is_function and isinstance(term.node, ast.Name):
                return
            values, calls = term.mentions()
            for name in values:
                try:
                    name.resolve()
                except MistakeError as mistake:
                    diagnostics.add(mistake.location, mistake.message, mistake.hint)
            for call, function in calls:
                is_known = function in _FUNCTIONS or function in catalogue
                if not is_known and not (is_function and call == term):
                    unknown = unknown_function if entry.is_formula else unknown_op
                    with diagnostics.attempt():
                        raise unknown(call, function, catalogue)

    scope = arguments = Scope.of_arguments(entry)
    taken = set(map(names.variable, scope.names))
    for name, code in entry.lets.items():
        check(code, scope)
        if names.variable(name) in taken:
            diagnostics.add(code.text.location, f"the name {quoted(name)} is taken", "rename it")
        taken.add(names.variable(name))
        scope = scope.with_name(name, Expression("variable", NONE, value=name))
    for code in entry.requires:
        check(code, scope if entry.is_formula else arguments)
    if entry.shape:
        check(entry.shape, scope)
    for code in filter(None, {entry.code, entry.infer, *entry.kernels.values()}):
        check(code, scope, is_function=entry.body_kind in ("kernels", "any"))
    if diagnostics.failures > failures:
        raise AlreadyReportedError


def compile_composite(
    entry: Entry, result_code: Code, catalogue: Catalogue, budget: Budget
) -> Composite:
    scope = Scope.of_arguments(entry)
    expressions = ExpressionCompiler(catalogue, budget, calls_ops=True)
    lets = []
    for name, code in entry.lets.items():
        value = expressions.compile(scope.term(code))
        check_can_hold(scope.term(code), value.type)
        lets.append((name, value))
        expressions.aliases.define(name, value)
        scope = scope.with_name(name, Expression("variable", value.type, value=name))
    body = scope.term(result_code)
    result = expressions.compile(body)
    if entry.signature.results:
        wanted = entry.signature.result_type
        converted = convert(result, wanted)
        if not converted:
            message = f"the op returns {wanted}, but its body gives {result.type}"
            raise body.mistake(message, "change one of them")
        result = budget.admit(body, converted)
        expressions.aliases.check_results(body, result)
    return Composite(tuple(lets), result, tuple(expressions.callees))


def _kernels(scope: Scope, expressions: ExpressionCompiler) -> Kernels:
    entry = scope.entry
    codes = entry.kernels or {"any": entry.code}
    kernels = (_function(group, scope.term(code), expressions) for group, code in codes.items())
    rule = _function("infer", scope.term(entry.infer), expressions) if entry.infer else None
    shape = expressions.expect(scope.term(entry.shape), INT_LIST) if entry.shape else None
    return Kernels(tuple(kernels), rule, shape)


def _function(group: str, term: Term, expressions: ExpressionCompiler) -> Function:
    """Reads `f`, which gets all of the op's arguments, or `f(a, b)`."""
    match term.node:
        case ast.Name(id=name):
            arguments = tuple(map(variable, term.scope.entry.signature.arguments))
        case ast.Call(func=ast.Name(id=name), args=given, keywords=[]):
            arguments = tuple(_argument(term.at(each), expressions) for each in given)
        case _:
            hint = "write 'f' to pass it every argument, or 'f(a, b)' to pass some"
            raise term.mistake("expected the name of a C++ function", hint)
    if refusal := names.refuse_op_name(name):
        raise term.mistake(f"{quoted(name)} {refusal}", "rename the function")
    return Function(group, name, arguments)


def _argument(term: Term, expressions: ExpressionCompiler) -> Expression:
    value = expressions.compile(term)
    if value.type.base in (Base.NONE, Base.TUPLE):
        raise term.mistake(f"a function cannot take {value.type}")
    return value
