"""Types and compiles what a call computes once: composites, tests, and arguments of kernels."""

import ast
from functools import reduce

from . import operators
from .aliases import Aliases
from .budget import Budget
from .catalogue import Catalogue, MismatchError, bind, keywords_of
from .conversion import cast, common_type, convert, without_size
from .diagnostics import MistakeError, quoted, suggest
from .model import Callee, Check
from .primitives import PRIMITIVES
from .scope import Term
from .signature import (
    BOOL,
    DEVICE,
    DIMNAME,
    DTYPE,
    FLOAT,
    INT,
    INT_LIST,
    NONE,
    SCALAR,
    TENSOR,
    TENSOR_LIST,
    Base,
    Expression,
    Type,
    literal,
)

MAX_TUPLE_ITEMS = 64

Present = frozenset[Expression]  # the optional values that a test has shown not to be None

_ATTRIBUTES = {
    TENSOR: {
        "shape": INT_LIST,
        "ndim": INT,
        "numel": INT,
        "dtype": DTYPE,
        "device": DEVICE,
        "is_floating": BOOL,
        "compute_dtype": DTYPE,
        "meta": TENSOR,
    },
    TENSOR_LIST: {"meta": TENSOR_LIST},
    SCALAR: {"is_floating": BOOL},
    DTYPE: {"is_floating": BOOL},
}
# A tensor's methods, each with its argument and result.
METHODS = {
    "size": (INT, INT),
    "position": (DIMNAME, INT),
    "positions": (Type(Base.DIMNAME, is_list=True), INT_LIST),
}
FUNCTIONS = ("len", "min", "max", "promote_types")  # and the primitives that fold
_GUARD_HINT = "guard its use, as in 'a if x is None else f(x)'"


class ExpressionCompiler:
    """One for each entry. With `calls_ops`, operators and functions on tensors call ops."""

    def __init__(
        self,
        catalogue: Catalogue,
        budget: Budget | None = None,
        *,
        calls_ops: bool,
        is_backward: bool = False,
    ) -> None:
        self.catalogue = catalogue
        self.budget = budget or Budget()
        self._calls_ops = calls_ops
        self._is_backward = is_backward
        self.callees: dict[Callee, None] = {}
        self.aliases = Aliases()

    def compile(self, term: Term, present: Present = frozenset()) -> Expression:
        self.budget.spend(term)
        return self.budget.admit(term, self._compile(term, present))

    def _compile(self, term: Term, present: Present) -> Expression:
        match term.node:
            case ast.Constant(value=value):
                return operators.constant(term, value)
            case ast.Name():
                return self._name(term, present)
            case ast.UnaryOp() as node:
                return self._unary(term, node, present)
            case ast.BinOp(left=left, op=operator, right=right):
                operands = [self.compile(term.at(each), present) for each in (left, right)]
                return self._binary(term, operators.symbol_of(term, operator), *operands)
            case ast.BoolOp() as node:
                return self._connective(term, node, present)
            case ast.Compare() as node:
                return self._comparisons(term, node, present)
            case ast.IfExp() as node:
                return self._conditional(term, node, present)
            case ast.List() | ast.Tuple() as node:
                return self._collection(term, node, present)
            case ast.Attribute() as node:
                return self._attribute(term, node, present)
            case ast.Subscript() as node:
                return self._subscript(term, node, present)
            case ast.Call(func=ast.Name(id="needs")) as node if self._is_backward:
                return _needs(term, node)
            case ast.Call() as node:
                return self._call(term, node, present)
        raise term.mistake(f"{quoted(term.text)} cannot be used in a schema")

    def expect(self, term: Term, wanted: Type, present: Present = frozenset()) -> Expression:
        value = self.compile(term, present)
        if converted := convert(value, wanted):
            return converted
        hint = _GUARD_HINT if value.type.optional else ""
        if wanted == BOOL and value.type == TENSOR:
            hint = "a test chooses once for a call; where(c, a, b) chooses for each element"
        raise term.mistake(f"expected {wanted}, but {quoted(term.text)} is {value.type}", hint)

    def check(self, term: Term, present: Present = frozenset()) -> Check:
        """A `require`, with the arguments that its error should quote."""
        test = self.expect(term, BOOL, present)
        attributes = {n.value: n for n in ast.walk(term.node) if isinstance(n, ast.Attribute)}
        shown = {}
        for name in sorted(term.mentions()[0], key=lambda each: each.node.col_offset):
            value = name.resolve()
            if not isinstance(value, Expression):
                continue
            attribute = attributes.get(name.node)
            if attribute and attribute.attr in _ATTRIBUTES.get(value.type, ()):
                shown[term.at(attribute).text] = self.compile(term.at(attribute), present)
            elif value.kind == "variable" and value.type.base not in (Base.TENSOR, Base.TUPLE):
                shown[name.text] = value
        return Check(" ".join(term.text.split()), test, tuple(shown.items()))

    def _name(self, term: Term, present: Present) -> Expression:
        value = term.resolve()
        if isinstance(value, Term):
            return self.compile(value, present)
        return operators.unwrap(value) if value.type.optional and value in present else value

    def _unary(self, term: Term, node: ast.UnaryOp, present: Present) -> Expression:
        if isinstance(node.op, ast.Not):
            return operators.negation(self.expect(term.at(node.operand), BOOL, present))
        value = self.compile(term.at(node.operand), present)
        if isinstance(node.op, ast.UAdd):
            return value
        symbol = operators.symbol_of(term, node.op)
        if value.type.base is Base.TENSOR:
            return self._operator_call(term, symbol, [value])
        if symbol != "-":
            raise term.mistake(f"'{symbol}' does not work on {value.type}", "use 'not'")
        return operators.arithmetic(term, "*", literal(-1), value)

    def _binary(self, term: Term, symbol: str, left: Expression, right: Expression) -> Expression:
        if Base.TENSOR not in (left.type.base, right.type.base):
            apply = operators.comparison if symbol in operators.MIRRORED else operators.arithmetic
            return apply(term, symbol, left, right)
        if symbol in operators.MIRRORED and left.type.base is not Base.TENSOR:
            return self._operator_call(term, operators.MIRRORED[symbol], [right, left])
        return self._operator_call(term, symbol, [left, right])

    def _connective(self, term: Term, node: ast.BoolOp, present: Present) -> Expression:
        is_and = isinstance(node.op, ast.And)
        result = literal(is_and)
        for operand in node.values:
            if result == literal(not is_and):
                break
            test = self.expect(term.at(operand), BOOL, present)
            present |= operators.known_present(test, outcome=is_and)
            joined = operators.connective("and" if is_and else "or", result, test)
            result = self.budget.admit(term, joined)
        return result

    def _comparisons(self, term: Term, node: ast.Compare, present: Present) -> Expression:
        sides = [term.at(each) for each in (node.left, *node.comparators)]
        tests = [
            self._comparison(term, operator, left, right, present)
            for operator, left, right in zip(node.ops, sides, sides[1:], strict=False)
        ]
        if all(test.type == BOOL for test in tests):
            return reduce(lambda a, b: operators.connective("and", a, b), tests)
        return reduce(lambda a, b: self._operator_call(term, "&", [a, b]), tests)

    def _comparison(
        self, term: Term, operator: ast.cmpop, left: Term, right: Term, present: Present
    ) -> Expression:
        if isinstance(operator, ast.Is | ast.IsNot):
            if not (isinstance(right.node, ast.Constant) and right.node.value is None):
                raise term.mistake("'is' only tests for None", "use '=='")
            test = self._is_none(left, present)
        elif isinstance(operator, ast.In | ast.NotIn):
            if not isinstance(right.node, ast.Tuple | ast.List):
                raise right.mistake("'in' takes values that are written out", "as in (1, 2)")
            test = literal(False)
            for item in right.node.elts:
                sides = (self.compile(left, present), self.compile(term.at(item), present))
                equal = operators.comparison(term, "==", *sides)
                present |= operators.known_present(equal, outcome=False)
                test = self.budget.admit(term, operators.connective("or", test, equal))
        else:
            symbol = operators.symbol_of(term, operator)
            return self._binary(term, symbol, *(self.compile(s, present) for s in (left, right)))
        return operators.negation(test) if isinstance(operator, ast.IsNot | ast.NotIn) else test

    def _is_none(self, term: Term, present: Present) -> Expression:
        # An inlined op's argument may be a formula, which is never None and has no value here.
        value = term.resolve()
        if isinstance(value, Term) and not isinstance(value.node, ast.Constant | ast.IfExp):
            return literal(False)
        return operators.is_none(self.compile(term, present))

    def _conditional(self, term: Term, node: ast.IfExp, present: Present) -> Expression:
        test = self.expect(term.at(node.test), BOOL, present)
        if test.is_literal:
            return self.compile(term.at(node.body if test.value else node.orelse), present)
        branches = [
            self.compile(term.at(branch), present | operators.known_present(test, outcome=outcome))
            for branch, outcome in ((node.body, True), (node.orelse, False))
        ]
        kind = common_type(branches[0].type, branches[1].type)
        if not kind:
            message = f"one branch is {branches[0].type}, but the other is {branches[1].type}"
            raise term.mistake(message, _GUARD_HINT)
        check_can_hold(term, kind)
        converted = (convert(branch, kind) or cast(branch, kind) for branch in branches)
        return Expression("conditional", kind, (test, *converted))

    def _collection(self, term: Term, node: ast.List | ast.Tuple, present: Present) -> Expression:
        items = tuple(self.compile(term.at(item), present) for item in node.elts)
        if isinstance(node, ast.Tuple):
            kind = Type(Base.TUPLE, items=tuple(item.type for item in items))
            if _count_items(kind) > MAX_TUPLE_ITEMS:
                message = f"a tuple has at most {MAX_TUPLE_ITEMS} items, with those of its tuples"
                raise term.mistake(message, "use a list")
            check_can_hold(term, kind, "a tuple cannot hold")
            return Expression("tuple", kind, items)
        written = Expression("list", Type(Base.NONE, is_list=True), items)
        for base in (Base.INT, Base.FLOAT, Base.TENSOR, Base.DIMNAME):
            kind = Type(base, is_list=True)
            if converted := convert(written, kind):
                return converted
        raise term.mistake("a list holds only numbers, only tensors or only names", _GUARD_HINT)

    def _attribute(self, term: Term, node: ast.Attribute, present: Present) -> Expression:
        owner = self.compile(term.at(node.value), present)
        known = _ATTRIBUTES.get(owner.type, {})
        if owner.type.items and (isinstance(owner.value, Callee) or owner.kind == "boxed"):
            maker = owner.value.entry if isinstance(owner.value, Callee) else term.scope.entry
            names = [result.name for result in maker.signature.results]
            if node.attr in names:
                index = names.index(node.attr)
                return Expression("get", owner.type.items[index], (owner,), index)
        if node.attr == "is_floating" and owner.type in (INT, FLOAT, BOOL):
            return literal(owner.type == FLOAT)
        if node.attr not in known:
            hint = suggest(node.attr, known) if known else _GUARD_HINT * owner.type.optional
            raise term.mistake(f"{owner.type} has no attribute {quoted(node.attr)}", hint)
        return Expression("attribute", known[node.attr], (owner,), node.attr)

    def _subscript(self, term: Term, node: ast.Subscript, present: Present) -> Expression:
        owner = self.compile(term.at(node.value), present)
        if owner.type.base is Base.TUPLE:
            index = self.compile(term.at(node.slice), present)
            items = owner.type.items
            place = index.value if index.is_literal else None
            if not isinstance(place, int) or place not in range(len(items)):
                raise term.mistake(f"the index must be a number from 0 to {len(items) - 1}")
            return Expression("get", items[place], (owner,), int(place))
        if not owner.type.is_list or owner.type.optional:
            hint = "use the ops select and slice" if owner.type == TENSOR else ""
            raise term.mistake(f"{owner.type} cannot be indexed", hint)
        if not isinstance(node.slice, ast.Slice):
            index = self.expect(term.at(node.slice), INT, present)
            return Expression("helper", Type(owner.type.base), (owner, index), "item")
        if node.slice.step:
            raise term.mistake("a slice of a list takes no step")
        bounds = [
            self.expect(term.at(bound), INT, present) if bound else literal(default)
            for bound, default in ((node.slice.lower, 0), (node.slice.upper, 2**63 - 1))
        ]
        return Expression("helper", without_size(owner.type), (owner, *bounds), "slice")

    def _call(self, term: Term, node: ast.Call, present: Present) -> Expression:
        positional = [self.compile(term.at(each), present) for each in node.args]
        named = {name: self.compile(term.at(n), present) for name, n in keywords_of(node).items()}
        if isinstance(node.func, ast.Attribute):
            name = node.func.attr
            positional.insert(0, self.compile(term.at(node.func.value), present))
        elif isinstance(node.func, ast.Name):
            name = node.func.id
        else:
            raise term.mistake("only a name can be called")

        is_method = isinstance(node.func, ast.Attribute)
        if not named and (value := _builtin(term, name, positional, is_method=is_method)):
            return value
        if name not in self.catalogue:
            raise unknown_op(term, name, self.catalogue)
        overloads = self.catalogue.overloads(name, term.scope.entry)
        return self._op_call(term, f"'{name}'", overloads, positional, named)

    def _operator_call(self, term: Term, symbol: str, operands: list[Expression]) -> Expression:
        return self._op_call(term, f"'{symbol}'", self.catalogue.operators(symbol), operands, {})

    def _op_call(
        self,
        term: Term,
        name: str,
        overloads: list[Callee],
        positional: list[Expression],
        named: dict[str, Expression],
    ) -> Expression:
        if not self._calls_ops:
            hint = "use where(c, a, b) to choose for each element, or write a composite"
            raise term.mistake(f"{name} cannot take tensors here: this is computed once", hint)
        mismatches = []
        for callee in overloads:
            signature = callee.entry.signature
            try:
                arguments = _arguments(callee, bind(signature, positional, named))
            except MismatchError as mismatch:
                mismatches.append(f"{signature.text}: {mismatch}")
                continue
            self.aliases.check_writes(term, callee, arguments)
            self.callees[callee] = None
            return Expression("call", signature.result_type, arguments, callee)
        given = ", ".join(str(value.type) for value in (*positional, *named.values()))
        raise term.mistake(f"no overload of {name} takes ({given})", "\n        ".join(mismatches))


def unknown_op(term: Term, name: str, catalogue: Catalogue) -> MistakeError:
    attribute = "ndim" if name == "dim" else name
    hint = suggest(name, catalogue.names)
    if attribute in _ATTRIBUTES[TENSOR]:
        hint = f"write x.{attribute}, without parentheses"
    return term.mistake(f"unknown op {quoted(name)}", hint)


def check_can_hold(
    term: Term, kind: Type, refusal: str = "a let or a conditional cannot give"
) -> None:
    """Refuses the types whose values only refer to others, and so could outlive them."""
    if kind == NONE or (kind.optional and (kind.is_list or kind.base in (Base.TENSOR, Base.TUPLE))):
        hint = "move the test outwards, as in 'f(x) if test else f(x, y)'"
        raise term.mistake(f"{refusal} {kind}", hint)
    for item in kind.items:
        check_can_hold(term, item, refusal)


def _count_items(kind: Type) -> int:
    return len(kind.items) + sum(map(_count_items, kind.items))


def _needs(term: Term, node: ast.Call) -> Expression:
    signature = term.scope.entry.signature
    argument = signature.find(term.at(node.args[0]).text) if len(node.args) == 1 else None
    if not argument or not argument.is_tensor or node.keywords:
        raise term.mistake("'needs' takes the name of one of the op's tensors")
    return Expression("needs", BOOL, value=signature.arguments.index(argument))


def _builtin(
    term: Term, name: str, arguments: list[Expression], *, is_method: bool
) -> Expression | None:
    """A function that is not an op, if one fits."""
    types = [argument.type for argument in arguments]
    if is_method and name in METHODS and types[:1] == [TENSOR] and len(types) == 2:
        wanted, result = METHODS[name]
        argument = convert(arguments[1], wanted)
        return argument and Expression("helper", result, (arguments[0], argument), name)
    if name == "len" and len(types) == 1 and types[0].is_list and not types[0].optional:
        return Expression("helper", INT, tuple(arguments), "length")
    if name in ("min", "max") and len(types) == 2 and set(types) <= {INT, FLOAT}:
        kind = FLOAT if FLOAT in types else INT
        return Expression("helper", kind, tuple(cast(each, kind) for each in arguments), name)
    if name == "promote_types" and types == [DTYPE, DTYPE]:
        return Expression("helper", DTYPE, tuple(arguments), "promote")
    primitive = PRIMITIVES.get(name)
    takes_numbers = all(kind.is_number for kind in types)
    if not (primitive and primitive.fold and takes_numbers and len(types) == primitive.arity):
        return None
    return operators.math_call(term, name, primitive.fold, arguments)


def _arguments(callee: Callee, bound: dict[str, Expression]) -> tuple[Expression, ...]:
    arguments = []
    for parameter in callee.entry.signature.arguments:
        given = bound.get(parameter.name)
        value = convert(given, parameter.type) if given else parameter.default
        if not value:
            found = given.type if given else NONE
            raise MismatchError(f"'{parameter.name}' must be {parameter.type}, but is {found}")
        arguments.append(value)
    return tuple(arguments)
