"""Turns a formula into a graph, for one outcome of the tests in it."""

import ast
from functools import reduce

from . import operators
from .catalogue import Catalogue, MismatchError, bind, keywords_of
from .conversion import convert
from .diagnostics import MistakeError, quoted, suggest
from .entry import Entry
from .expressions import METHODS, ExpressionCompiler, Present
from .graph import COMPARISONS, Graph
from .model import Check
from .primitives import INTRINSICS, PRIMITIVES, REDUCTIONS
from .scope import Names, Scope, Term
from .signature import (
    BOOL,
    FLOAT,
    INT,
    INTEGER_DTYPES,
    TENSOR,
    Base,
    Expression,
    Parameter,
    literal,
)

_ARITHMETIC = {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "/": "divide",
    "//": "floor_divide",
    "%": "remainder",
    "**": "pow",
}
_LOGIC = {"&": "and", "|": "or", "^": "xor", "~": "not"}
_NO_CONNECTIVES = (
    "'and', 'or' and 'not' do not work on elements",
    "use '&', '|' and '~', with each comparison in parentheses",
)
_ELEMENTWISE_SPELLINGS = {
    "min": "use minimum(a, b), or amin(a) to reduce",
    "max": "use maximum(a, b), or amax(a) to reduce",
    "masked_fill": "use where(mask, value, x)",
}
_ARGUMENTS = ("variable", "unwrap")  # a kernel takes no other tensors
_MOST_FACTORS = 4  # a longer product would lose more accuracy than pow does


class UndecidedError(Exception):
    """The formula reached a test whose outcome has not been chosen yet."""

    def __init__(self, test: Expression) -> None:
        super().__init__()
        self.test = test


class Lowering:
    def __init__(
        self,
        entry: Entry,
        expressions: ExpressionCompiler,
        outcomes: dict[Expression, bool],
    ) -> None:
        self.graph = Graph()
        self.operands: dict[int, Expression] = {}  # the tensors and scalars, by node
        self.origins: dict[int, Term] = {}  # where each of these and each reduction first stands
        self.checks: list[Check] = []
        self.requirements: dict[int, str] = {}
        self.present: Present = frozenset().union(
            *(operators.known_present(test, outcome=outcome) for test, outcome in outcomes.items())
        )
        self._entry = entry
        self._catalogue = expressions.catalogue
        self._budget = expressions.budget
        self._expressions = expressions
        self._outcomes = outcomes
        self._nodes: dict[object, int] = {}  # of the operands
        self._lowered: dict[Term, int] = {}
        self._reads: dict[Term, bool] = {}

    def require(self, term: Term) -> None:
        if self.reads_elements(term):
            self.requirements[self.graph.as_mask(self.lower(term))] = " ".join(term.text.split())
            return
        check = self._expressions.check(term, self.present)
        if check.test == literal(False):
            raise term.mistake(f"it needs {check.text}")
        if check.test != literal(True):
            self.checks.append(check)

    def reads_elements(self, term: Term) -> bool:
        """Whether the term depends on a tensor's values, and not just on its shape or presence."""
        if term not in self._reads:
            self._budget.spend(term)
            self._reads[term] = self._find_if_reads(term)
        return self._reads[term]

    def lower(self, term: Term) -> int:
        node = self._lowered.get(term)
        if node is None:
            self._budget.spend(term)
            node = self._lowered[term] = self._lower(term)
        return node

    def body(self, scope: Scope) -> int:
        return self.lower(scope.term(scope.entry.code))

    def operand(self, value: Expression, key: object = None) -> int:
        """The node for a tensor, or for a number that is the same for every element.

        `key` stands for a value that would take long to hash.
        """
        key = key or value
        node = self._nodes.get(key)
        if node is None:
            kind = "tensor" if value.type.base is Base.TENSOR else "setting"
            node = self._nodes[key] = self.graph.add(kind, constant=str(len(self.operands)))
            self.operands[node] = value
        return node

    def _find_if_reads(self, term: Term) -> bool:
        match term.node:
            case ast.Name():
                value = term.resolve()
                if isinstance(value, Term):
                    return self.reads_elements(value)
                return value.type.base is Base.TENSOR and not value.is_literal
            case ast.Attribute() | ast.Compare(ops=[ast.Is() | ast.IsNot()]):
                return False
            case ast.Call(func=function, args=arguments, keywords=keywords):
                parts = [*arguments, *(keyword.value for keyword in keywords)]
                if isinstance(function, ast.Attribute) and function.attr not in METHODS:
                    parts.append(function.value)
            case node:
                parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        return any(self.reads_elements(term.at(part)) for part in parts)

    def _lower(self, term: Term) -> int:
        match term.node:
            case ast.Name():
                value = term.resolve()
                if isinstance(value, Term):
                    return self.lower(value)
                if not value.type.optional:
                    return self._leaf(term, value)
            case ast.BinOp() as node:
                sides = (self.lower(term.at(node.left)), self.lower(term.at(node.right)))
                return self._binary(term, operators.symbol_of(term, node.op), *sides)
            case ast.IfExp(test=test, body=if_true, orelse=if_false):
                compiled = self._expressions.expect(term.at(test), BOOL, self.present)
                return self.lower(term.at(if_true if self._decide(compiled) else if_false))
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self.lower(term.at(operand))
            case ast.UnaryOp(op=ast.USub() | ast.Invert() as operator, operand=operand):
                return self._unary(term, operators.symbol_of(term, operator), term.at(operand))
            case ast.Compare() as node if self.reads_elements(term) or _calls_function(node):
                return self._comparisons(term, node)
            case ast.Call(func=ast.Name(id=name)) as node if name != "len":
                return self._call(term, name, node)
            case ast.Call(func=ast.Attribute(value=owner, attr=name)) as node if (
                name not in METHODS
            ):
                as_function = ast.Call(node.func, [owner, *node.args], node.keywords)
                return self._call(term, name, as_function)
            case ast.BoolOp() as node if self.reads_elements(term):
                return self._guarded(term, node)
            case ast.UnaryOp() if self.reads_elements(term):
                raise term.mistake(*_NO_CONNECTIVES)
        return self._leaf(term, self._expressions.compile(term, self.present))

    def _leaf(self, term: Term, value: Expression, key: object = None) -> int:
        if value.is_literal and isinstance(value.value, int | float):
            is_bool = isinstance(value.value, bool)
            node = self.graph.constant(int(value.value) if is_bool else value.value)
        elif (value.kind in _ARGUMENTS and value.type == TENSOR) or value.type.is_number:
            node = self.operand(self._budget.admit(term, value), key)
            self.origins.setdefault(node, term.as_passed())
        elif value.type.optional or value == literal(None):
            hint = f"guard it, as in 'a if {term.text} is None else a * {term.text}'"
            raise term.mistake(f"{quoted(term.text)} may be None here", hint)
        else:
            raise term.mistake(f"expected a number, but {quoted(term.text)} is {value.type}")
        return node

    def _decide(self, test: Expression) -> bool:
        match test.kind:
            case "literal":
                return bool(test.value)
            case "not":
                return not self._decide(test.operands[0])
            case "and":
                return all(map(self._decide, test.operands))
            case "or":
                return any(map(self._decide, test.operands))
        if test not in self._outcomes:
            raise UndecidedError(test)
        return self._outcomes[test]

    def _unary(self, term: Term, symbol: str, operand: Term) -> int:
        node = self.lower(operand)
        if symbol == "~":
            return self._logic(symbol, node)
        if self.graph.value_of(node) is not None:
            return self._binary(term, "*", self.graph.constant(-1), node)
        return self.graph.add("negate", self.graph.as_number(node))

    def _binary(self, term: Term, symbol: str, left: int, right: int) -> int:
        if symbol in _LOGIC:
            return self._logic(symbol, left, right)
        if symbol not in _ARITHMETIC:
            raise term.mistake(f"'{symbol}' does not work on elements", "write a composite")
        # What is the same for every element is computed once, and in double precision.
        if values := self._settings(left, right):
            is_real = symbol == "/" or any(value.type == FLOAT for value in values)
            is_constant = all(value.is_literal for value in values)
            is_whole = all(value.type == INT for value in values) and symbol != "**"
            if is_constant or is_whole or (is_real and symbol not in ("//", "%")):
                return self._leaf(
                    term, operators.arithmetic(term, symbol, *values), (symbol, left, right)
                )
        left, right = self.graph.as_number(left), self.graph.as_number(right)
        if symbol == "**" and (exponent := self.graph.value_of(right)) is not None:
            return self._constant_power(left, exponent)
        return self.graph.add(_ARITHMETIC[symbol], left, right)

    def _settings(self, *nodes: int) -> list[Expression]:
        """The nodes' values, or none if one of them differs between elements."""
        steps = self.graph.steps
        for node in nodes:
            if steps[node].operation not in ("constant", "setting"):
                return []
        return [self.operands.get(node) or literal(self.graph.value_of(node)) for node in nodes]

    def _constant_power(self, base: int, exponent: float) -> int:
        add, constant = self.graph.add, self.graph.constant
        if exponent == 0.5:
            return add("sqrt", base)
        if exponent == -1:
            return add("divide", constant(1), base)
        if exponent not in range(1, _MOST_FACTORS + 1):
            return add("pow", base, constant(float(exponent) if exponent < 0 else exponent))
        # A float exponent makes the result a float, and a factor of 1.0 says so at no cost.
        factors = [base] * int(exponent) + [constant(1.0)] * isinstance(exponent, float)
        return reduce(lambda product, factor: add("multiply", product, factor), factors)

    def _logic(self, symbol: str, *operands: int) -> int:
        graph = self.graph
        takes_integers = set(self._entry.dtypes) & {*INTEGER_DTYPES}
        are_bools = all(map(graph.is_flag, operands)) and not takes_integers
        if are_bools or any(map(graph.is_mask, operands)):
            return graph.add(_LOGIC[symbol], *map(graph.as_mask, operands))
        return graph.add(f"bit_{_LOGIC[symbol]}", *operands)

    def _guarded(self, term: Term, node: ast.BoolOp) -> int:
        """`w is None or w > 0`: only the last operand may read elements."""
        *guards, last = (term.at(value) for value in node.values)
        if any(map(self.reads_elements, guards)):
            raise term.mistake(*_NO_CONNECTIVES)
        settles = isinstance(node.op, ast.Or)
        for guard in guards:
            if self._decide(self._expressions.expect(guard, BOOL, self.present)) == settles:
                zero = self.graph.constant(0)
                return self.graph.add("eq" if settles else "ne", zero, zero)
        return self.graph.as_mask(self.lower(last))

    def _comparisons(self, term: Term, node: ast.Compare) -> int:
        sides = [
            self.graph.as_number(self.lower(term.at(n))) for n in (node.left, *node.comparators)
        ]
        tests = [
            self.graph.add(COMPARISONS[operators.symbol_of(term, operator)], left, right)
            for operator, left, right in zip(node.ops, sides, sides[1:], strict=False)
        ]
        return reduce(lambda a, b: self.graph.add("and", a, b), tests)

    def _call(self, term: Term, name: str, node: ast.Call) -> int:
        caller = term.scope.entry
        is_intrinsic = name in INTRINSICS
        if not is_intrinsic and name not in self._catalogue:
            raise unknown_function(term, name, self._catalogue)
        callees = [callee.entry for callee in self._catalogue.overloads(name, caller)]
        if is_intrinsic:
            # Only a user's own op of that name comes first.
            callees = [
                callee
                for callee in callees
                if callee.namespace == caller.namespace and not callee.is_builtin
                if callee.body_kind == "pointwise"
                and callee.signature.name != caller.signature.name
            ]
        return self._inline(term, node, callees) if callees else self._intrinsic(term, name, node)

    def _intrinsic(self, term: Term, name: str, node: ast.Call) -> int:
        arity = 3 if name == "where" else 1 if name in REDUCTIONS else PRIMITIVES[name].arity
        if len(node.args) != arity or node.keywords:
            message = f"'{name}' takes {arity} argument{'s' * (arity > 1)} by position"
            over = "windows" if self._entry.body_kind == "window" else "'dim' argument"
            raise term.mistake(
                message, f"it reduces over the op's own {over}" * (name in REDUCTIONS)
            )
        graph = self.graph
        operands = [self.lower(term.at(argument)) for argument in node.args]
        if name == "where":
            return graph.select(graph.as_mask(operands[0]), operands[1], operands[2])
        if name in REDUCTIONS:
            return self._reduction(term, name, operands[0])
        if name == "pow":
            return self._binary(term, "**", *operands)
        if (fold := PRIMITIVES[name].fold) and (values := self._settings(*operands)):
            return self._leaf(
                term, operators.math_call(term, name, fold, values), (name, *operands)
            )
        return graph.add(name, *map(graph.as_number, operands))

    def _reduction(self, term: Term, name: str, operand: int) -> int:
        graph = self.graph
        if self._entry.body_kind == "pointwise":
            raise term.mistake(f"'{name}' reduces, but this body is pointwise", "use 'reduce:'")
        if graph.holds_reduction(operand):
            message = "a reduction inside another needs two passes"
            raise term.mistake(message, "write a composite of two reduce ops")
        is_window, elements = self._entry.body_kind == "window", graph.as_number(operand)
        if is_window and name == "prod":
            raise term.mistake("a window has no 'prod'", "for positive x, write exp(sum(log(x)))")
        if is_window and name == "amin":
            total = graph.add("negate", graph.add("amax", graph.add("negate", elements)))
        else:
            total = graph.add(name, elements)
        self.origins.setdefault(total, term)
        if graph.is_mask(operand) and name in ("amax", "amin"):
            return graph.add("gt", total, graph.constant(0))
        return total

    def _inline(self, term: Term, node: ast.Call, callees: list[Entry]) -> int:
        positional = [term.at(argument) for argument in node.args]
        named = {name: term.at(value) for name, value in keywords_of(node).items()}
        mismatches = []
        for callee in callees:
            try:
                names = self._bind(callee, positional, named)
            except MismatchError as mismatch:
                mismatches.append(f"{callee.signature.text}: {mismatch}")
            else:
                callers = (*term.scope.callers, term.scope.entry)
                return self._lower_body(term, Scope(callee, names, callers))
        name = callees[0].signature.name
        hint = _ELEMENTWISE_SPELLINGS.get(name) or "\n        ".join(mismatches)
        raise term.mistake(f"{quoted(name)} cannot be inlined in this formula", hint)

    def _bind(self, callee: Entry, positional: list[Term], named: dict[str, Term]) -> Names:
        if callee.body_kind != "pointwise" or callee.reduction_argument or callee.dtype_argument:
            raise MismatchError("it is not a plain pointwise op; call it from a composite")
        bound = bind(callee.signature, positional, named)
        names: Names = {}
        for parameter in callee.signature.arguments:
            if given := bound.get(parameter.name):
                self._check_fits(parameter, given)
            names[parameter.name] = given or _bare(parameter.default or literal(None))
        return names

    def _check_fits(self, parameter: Parameter, given: Term) -> None:
        takes_number = parameter.is_tensor or parameter.type.present.is_number
        if self.reads_elements(given):
            fits, found = parameter.is_tensor, TENSOR
        elif takes_number and not isinstance(given.node, ast.Constant):
            return  # a formula of numbers, whose mistakes show when it is lowered
        else:
            value = self._expressions.compile(given, self.present)
            found = value.type
            fits = bool(convert(value, parameter.type)) or (parameter.is_tensor and found.is_number)
        if not fits:
            raise MismatchError(f"'{parameter.name}' must be {parameter.type}, but is {found}")

    def _lower_body(self, call: Term, scope: Scope) -> int:
        callee = scope.entry
        if callee in scope.callers:
            cycle = [*scope.callers[scope.callers.index(callee) :], callee]
            path = " -> ".join(each.signature.full_name for each in cycle)
            raise call.mistake(f"the op calls itself: {path}", "ops cannot be recursive")
        self._budget.enter(call, callee)
        try:
            scope = scope.with_lets_inlined()
            for code in callee.requires:
                self.require(scope.term(code))
            return self.body(scope)
        except MistakeError as mistake:
            own = scope.callers[0].func.location.source
            if mistake.location.source is own or call.code.text.location.source is not own:
                raise
            message = f"cannot inline '{callee.signature.name}': {mistake.message}"
            raise call.mistake(message, callee.signature.text) from None


def unknown_function(term: Term, name: str, catalogue: Catalogue) -> MistakeError:
    hint = suggest(name, [*INTRINSICS, *catalogue.pointwise_names])
    return term.mistake(f"unknown function {quoted(name)}", hint)


def _calls_function(node: ast.expr) -> bool:
    return any(isinstance(n, ast.Call) and isinstance(n.func, ast.Name) for n in ast.walk(node))


def _bare(value: Expression) -> Expression:
    while value.kind == "cast":
        value = value.operands[0]
    return value
