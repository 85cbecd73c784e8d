"""Differentiates a formula in reverse, for one outcome of the tests in it."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import add

from .derivatives import DERIVATIVES, Symbol
from .entry import DERIVED, Entry
from .expressions import ExpressionCompiler
from .lowering import Lowering
from .operators import is_none
from .primitives import REDUCTIONS
from .scope import Scope, Term
from .signature import BOOL, FLOAT, TENSOR, Expression

GRAD = Expression("saved", TENSOR, value="grad")
RESULT = Expression("saved", TENSOR, value="result")
SHARE = Expression("saved", FLOAT, value="share")

# A gradient, which counts only where its mask is true, or everywhere if that is None. The mask is
# applied as late as can be, so that no NaN from a branch that `where` did not take survives it.
Flow = tuple[Symbol | None, Symbol]


class Differentiation(Lowering):
    """Lowers the formula with two more kinds of step, which both pass their first operand on.

    "held" stands where a name with a `grad` of its own is used, and stops the derived gradient.
    "stated" stands around the body of such an op, and sends the stated gradients to those names.
    """

    def __init__(
        self, entry: Entry, expressions: ExpressionCompiler, outcomes: dict[Expression, bool]
    ) -> None:
        super().__init__(entry, expressions, outcomes)
        self.uses_result = False  # whether the op's own `grad` names `result`
        self._stated: dict[int, tuple[Scope, list[str]]] = {}
        self._plain: list[int] = []
        self._first_mark = sys.maxsize  # nodes before it are plain as they stand
        # For the masks of a `where`'s two branches: its own mask, and its condition.
        self._branches: dict[tuple[Symbol | None, ...], tuple[Symbol | None, Symbol]] = {}

    def require(self, term: Term) -> None:
        """The forward call has checked it."""

    def body(self, scope: Scope) -> int:
        node = self.lower(scope.term(scope.entry.code))
        if self.graph.is_mask(node) or self._settings(node):
            return node
        if scope.entry.is_constant:
            return self._mark("held", node)
        names = [
            name
            for name in scope.entry.grads_by_name
            if self._is_given(scope, name) and not scope.entry.is_constant_in(name)
            if self._is_stated(scope, name)
        ]
        if not names:
            return node
        targets = (self._lower_name(_named(scope, name), name) for name in names)
        marked = self._mark("stated", node, *targets, constant=str(len(self._stated)))
        self._stated[marked] = (scope, names)
        return marked

    def plain(self, node: int) -> int:
        """The same value without "held" and "stated"."""
        if node < self._first_mark:
            return node
        self._plain += range(len(self._plain), self._first_mark)
        while len(self._plain) <= node:
            step = self.graph.steps[len(self._plain)]
            operands = [self._plain[operand] for operand in step.operands]
            if step.operation in ("held", "stated"):
                self._plain.append(operands[0])
            elif tuple(operands) == step.operands:
                self._plain.append(len(self._plain))
            else:
                self._plain.append(
                    self.graph.add(step.operation, *operands, constant=step.constant)
                )
        return self._plain[node]

    def gradients(self, root: int) -> dict[int, int]:
        """The gradient of each tensor that has one, by node. A step "partials" is a reduction's
        derivative by its elements, and "share" takes a gradient from its windows to them."""
        nodes = self.graph.reach([root])
        varying: set[int] = set()
        for node in nodes:
            step = self.graph.steps[node]
            passes = step.operation != "held" and not self.graph.is_mask(node)
            if step.operation == "tensor" or (passes and not varying.isdisjoint(step.operands)):
                varying.add(node)

        first = self._symbol(self.operand(GRAD))
        if self._entry.reduction_argument:
            first *= self._symbol(self.operand(SHARE))
        flows: defaultdict[int, list[Flow]] = defaultdict(list, {root: [(None, first)]})
        found = {}
        for node in reversed(nodes):
            if node not in varying or not flows[node]:
                continue
            mask, gradient = self._merge(flows[node])
            if self.graph.steps[node].operation == "tensor":
                found[node] = _masked(mask, gradient).node
                continue
            for operand, flow in self._pass_back(node, mask, gradient):
                flows[operand].append(flow)
        return found

    def _mark(self, operation: str, *operands: int, constant: str = "") -> int:
        node = self.graph.add(operation, *operands, constant=constant)
        self._first_mark = min(self._first_mark, node)
        return node

    def _lower(self, term: Term) -> int:
        if not isinstance(term.node, ast.Name):
            return super()._lower(term)
        name = term.node.id
        node = self._lower_name(term, name)
        holds = name in term.scope.entry.grads_by_name and self._is_stated(term.scope, name)
        if holds and self.reads_elements(term) and not self.graph.is_mask(node):
            return self._mark("held", node)
        return node

    def _lower_name(self, term: Term, name: str) -> int:
        """One name at a time, since any name along the way may have a `grad`."""
        value = term.scope.names.get(name)
        if isinstance(value, Term):
            return self.lower(value)
        if value and value.kind == "node":
            self.uses_result |= name == "result" and not term.scope.callers
            return int(str(value.value))
        return super()._lower(term)

    def _is_given(self, scope: Scope, name: str) -> bool:
        """Whether it reads elements here: an inlined op may have got a number or None."""
        term = _named(scope, name)
        value = term.resolve()
        if isinstance(value, Expression) and self._decide(is_none(value)):
            return False
        return self.reads_elements(term)

    def _is_stated(self, scope: Scope, name: str) -> bool:
        """Whether the tests of its `grad` lead to anything but `derived`."""
        term = scope.term(scope.entry.grads_by_name[name])
        while isinstance(node := term.node, ast.IfExp):
            test = self._expressions.expect(term.at(node.test), BOOL, self.present)
            term = term.at(node.body if self._decide(test) else node.orelse)
        return term.text != DERIVED

    def _symbol(self, node: int) -> Symbol:
        return Symbol(self.graph, self.plain(node))

    def _merge(self, flows: list[Flow]) -> Flow:
        if len(flows) == 1:
            return flows[0]
        by_mask: defaultdict[Symbol | None, list[Symbol]] = defaultdict(list)
        for mask, gradient in flows:
            by_mask[mask].append(gradient)
        sums = {mask: reduce(add, gradients) for mask, gradients in by_mask.items()}
        if len(sums) == 1:
            return sums.popitem()
        for masks in (tuple(sums), tuple(reversed(sums))):
            if masks in self._branches:
                mask, condition = self._branches[masks]
                return mask, condition.choose(sums[masks[0]], sums[masks[1]])
        given = [mask for mask in sums if mask]
        either = reduce(lambda a, b: a.apply("or", b), given) if None not in sums else None
        return either, reduce(add, (_masked(*flow) for flow in sums.items()))

    def _pass_back(self, node: int, mask: Symbol | None, g: Symbol) -> Iterator[tuple[int, Flow]]:
        step = self.graph.steps[node]
        operands = [self._symbol(operand) for operand in step.operands]

        def within(condition: Symbol) -> Symbol:
            return mask.apply("and", condition) if mask else condition

        if step.operation == "where":
            taken, passed_over = within(operands[0]), within(operands[0].apply("not"))
            self._branches[taken, passed_over] = (mask, operands[0])
            yield from ((step.operands[1], (taken, g)), (step.operands[2], (passed_over, g)))
        elif step.operation in ("minimum", "maximum"):
            loses = "gt" if step.operation == "minimum" else "lt"
            shared = operands[0].apply("eq", operands[1]).choose(g * 0.5, g)
            for operand, own, other in zip(step.operands, operands, operands[::-1], strict=True):
                yield operand, (within(own.apply(loses, other).apply("not")), shared)
        elif step.operation == "stated":
            yield step.operands[0], (mask, g)
            for operand, gradient in self._stated_gradients(node, g):
                yield operand, (mask, gradient)
        elif step.operation in REDUCTIONS and self._entry.body_kind == "window":
            yield step.operands[0], (None, self._symbol(node).apply("share", _masked(mask, g)))
        elif step.operation in REDUCTIONS:
            if step.operation != "sum":
                is_mean = step.operation == "mean"
                total = self._symbol(node)
                g *= self._symbol(self.operand(SHARE)) if is_mean else total.apply("partials")
            yield step.operands[0], (mask, g)
        else:
            rules, result = DERIVATIVES.get(step.operation, ()), self._symbol(node)
            for operand, rule in zip(step.operands, rules, strict=False):
                if not self._settings(operand):
                    yield operand, (mask, rule(g, result, *operands))

    def _stated_gradients(self, node: int, g: Symbol) -> Iterator[tuple[int, Symbol]]:
        scope, names = self._stated[node]
        for name, value in (("grad", g.node), ("result", self.plain(node))):
            scope = scope.with_name(name, Expression("node", TENSOR, value=value))
        for name, target in zip(names, self.graph.steps[node].operands[1:], strict=True):
            code = scope.entry.grads_by_name[name]
            gradient = self.graph.as_number(self.plain(self.lower(scope.term(code))))
            if self.graph.value_of(gradient) != 0:
                yield target, Symbol(self.graph, gradient)


def _named(scope: Scope, name: str) -> Term:
    """The name as if it stood at the start of its `grad`."""
    code = scope.entry.grads_by_name[name]
    return Term(ast.copy_location(ast.Name(name), code.tree), code, scope)


def _masked(mask: Symbol | None, gradient: Symbol) -> Symbol:
    return mask.choose(gradient, 0) if mask else gradient
