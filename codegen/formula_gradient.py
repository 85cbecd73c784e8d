"""Compiles the gradient of a formula: what it saves, and what it runs."""

from .budget import Budget, SchemaBudget
from .catalogue import Catalogue
from .conversion import cast
from .derivatives import DERIVED_FROM_RESULT
from .differentiation import GRAD, RESULT, Differentiation
from .entry import Entry
from .expressions import ExpressionCompiler
from .formula import MAX_OPERANDS, MAX_OUTPUTS, explore, leaves
from .model import Derivative, Gradient, GradientRule, Launch, Loops, Operand, Share, Step, Total
from .primitives import REDUCTIONS
from .scope import Scope
from .signature import FLOAT, TENSOR, Expression, literal


class TooLargeError(Exception):
    """A gradient needs more operands than a kernel can take."""


def compile_formula_gradient(entry: Entry, catalogue: Catalogue, shared: SchemaBudget) -> Gradient:
    scope = Scope.of_arguments(entry).with_lets_inlined()

    def compile_variants(*, prefers_result: bool) -> Gradient:
        expressions = ExpressionCompiler(catalogue, Budget(shared), calls_ops=False)

        def build(outcomes: dict[Expression, bool]) -> Derivative:
            lowering = Differentiation(entry, expressions, outcomes)
            return _Builder(scope, lowering, prefers_result=prefers_result).build()

        tree = explore(build, scope.term(entry.code))
        derivatives = leaves(tree)
        rules = tuple(
            GradientRule(
                name,
                frozenset(read for each in derivatives for by, read in each.reads if by == name),
                is_constant=entry.is_constant_in(name),
            )
            for name in (argument.name for argument in entry.signature.tensors)
        )
        return Gradient("ByRules", rules, tree=tree, derivatives=derivatives)

    gradient = compile_variants(prefers_result=True)
    # What is saved does not depend on the variant, so the result must replace the arguments in all.
    if any(0 in rule.reads and len(rule.reads) > 1 for rule in gradient.rules):
        return compile_variants(prefers_result=False)
    return gradient


class _Builder:
    def __init__(self, scope: Scope, lowering: Differentiation, *, prefers_result: bool) -> None:
        self._entry = scope.entry
        self._lowering = lowering
        self._graph = lowering.graph
        self._prefers_result = prefers_result
        marked = lowering.body(scope)
        self._found = lowering.gradients(marked)
        self._root = lowering.plain(marked)
        self._grad = lowering.operand(GRAD)
        self._computed: list[int] = []  # the elements that reductions need again
        self._names: dict[int, str] = {}  # of the tensor arguments, by node
        for node, value in lowering.operands.items():
            given = value.operands[0] if value.kind == "unwrap" else value
            if given.kind == "variable" and self._operation(node) == "tensor":
                self._names[node] = str(given.value)

    def build(self) -> Derivative:
        steps = self._graph.steps
        operations = {steps[node].operation for node in self._graph.reach(self._found.values())}
        if any(operation.startswith("bit_") for operation in operations):
            return Derivative()  # it takes only integers
        outputs = self._with_result({self._names[node]: g for node, g in self._found.items()})
        shares: tuple[Share, ...] = ()
        totals: tuple[Total, ...] = ()
        windows = []
        if not operations.isdisjoint(REDUCTIONS):
            outputs, shares, of_totals = self._with_shares(outputs)
            outputs, totals = self._with_totals(outputs | of_totals)
            windows = [outputs.pop(key) for key in of_totals]
        shared = [total.elements for total in totals] + [share.elements for share in shares]
        sources = [node for node, value in self._lowering.operands.items() if value in shared]
        by_all = self._reads([*self._computed, *sources, *windows])
        reads = frozenset(
            [
                (name, read)
                for name, node in outputs.items()
                for read in self._reads([node]) | by_all
            ]
        )

        multiples = {name: f for name, node in outputs.items() if (f := self._multiple(node))}
        outputs = {name: node for name, node in outputs.items() if name not in multiples}
        products = {name: f for name, node in outputs.items() if (f := self._product(node))}
        if len(products) == len(outputs):
            outputs = {}
        else:
            products = {}  # the kernel that is needed anyway makes them in the same pass
        return Derivative(
            reads=reads,
            elements=self._launch((), self._computed) if self._computed else None,
            totals=totals,
            windows=self._launch((), windows) if windows else None,
            shares=shares,
            multiples=tuple(multiples.items()),
            products=tuple(products.items()),
            launches=self._launches(outputs),
        )

    def _operation(self, node: int) -> str:
        return self._graph.steps[node].operation

    def _reads(self, roots: list[int]) -> set[str | int]:
        """Arguments by name, and the result as 0."""
        nodes, operands = self._graph.reach(roots), self._lowering.operands
        results = [0 for node in operands.keys() & nodes if operands[node] is RESULT]
        return {*(self._names[node] for node in self._names.keys() & nodes), *results}

    def _with_result(self, outputs: dict[str, int]) -> dict[str, int]:
        """Reads the saved result in place of computing it, if asked to or if that is enough."""
        suits = self._prefers_result and self._operation(self._root) in DERIVED_FROM_RESULT
        if self._entry.reduction_argument or not (suits or self._lowering.uses_result):
            return outputs
        replaced = self._graph.replace(outputs, {self._root: self._lowering.operand(RESULT)})
        if self._lowering.uses_result or self._reads([*replaced.values()]) == {0}:
            return replaced
        return outputs

    def _reduction_under(self, partials: int) -> Step:
        """If that is the root, the result may stand in its place."""
        reduction = self._graph.steps[partials].operands[0]
        is_result = self._lowering.operands.get(reduction) is RESULT
        return self._graph.steps[self._root if is_result else reduction]

    def _elements_of(self, total: Step) -> Expression:
        source = total.operands[0]
        if source in self._names:
            return self._lowering.operands[source]
        self._computed += [source] * (source not in self._computed)
        return Expression("elements", TENSOR, value=self._computed.index(source))

    def _with_shares(
        self, outputs: dict[str, int]
    ) -> tuple[dict[str, int], tuple[Share, ...], dict[str, int]]:
        """Makes inputs of what windows pass to their elements. Also gives what is to be computed
        for each window first, under keys that no argument can have."""
        graph = self._graph
        shares: list[Share] = []
        of_totals: dict[str, int] = {}
        inputs = {}
        for node in graph.reach(outputs.values()):
            if self._operation(node) != "share":
                continue
            reduction, incoming = graph.steps[node].operands
            total = graph.steps[reduction]
            gradient = GRAD
            if incoming != self._grad:
                gradient = Expression("windows", TENSOR, value=len(of_totals))
                of_totals[str(len(of_totals))] = incoming
            inputs[node] = self._lowering.operand(Expression("shares", TENSOR, value=len(shares)))
            elements = self._elements_of(total) if total.operation == "amax" else None
            shares.append(Share(total.operation, gradient, elements))
        return graph.replace(outputs, inputs), tuple(shares), of_totals

    def _with_totals(self, outputs: dict[str, int]) -> tuple[dict[str, int], tuple[Total, ...]]:
        """Makes inputs of the reductions and their partials."""
        graph, operand = self._graph, self._lowering.operand
        totals: list[Total] = []
        inputs = {}
        for functions in (("partials",), REDUCTIONS):
            for node in graph.reach(outputs.values(), into_reductions=False):
                if self._operation(node) not in functions:
                    continue
                is_partials = self._operation(node) == "partials"
                total = self._reduction_under(node) if is_partials else graph.steps[node]
                elements = self._elements_of(total)
                inputs[node] = operand(Expression("totals", TENSOR, value=len(totals)))
                totals.append(
                    Total("partials" if is_partials else "total", total.operation, elements)
                )
            outputs = graph.replace(outputs, inputs)
        return outputs, tuple(totals)

    def _is_number(self, node: int) -> bool:
        return self._operation(node) in ("constant", "setting")

    def _number(self, node: int) -> Expression | None:
        if (constant := self._graph.value_of(node)) is not None:
            return literal(float(constant))
        is_setting = self._operation(node) == "setting"
        return cast(self._lowering.operands[node], FLOAT) if is_setting else None

    def _multiple(self, node: int) -> Expression | None:
        """The number that `grad` is multiplied by, if that is all."""
        step = self._graph.steps[node]
        if node == self._grad:
            return literal(1.0)
        if step.operation not in ("negate", "multiply"):
            return None
        rest, *others = sorted(step.operands, key=self._is_number)
        factor = self._number(others[0]) if others else literal(-1.0)
        multiple = factor and self._multiple(rest)
        if not factor or not multiple:
            return None
        is_first = multiple == literal(1.0)
        return factor if is_first else Expression("infix", FLOAT, (multiple, factor), "*")

    def _product(self, node: int) -> Expression | None:
        """The tensor that `grad` is multiplied by, if that is all."""
        step = self._graph.steps[node]
        if step.operation != "multiply" or step.operands[0] != self._grad:
            return None
        is_tensor = self._operation(step.operands[1]) == "tensor"
        return self._lowering.operands[step.operands[1]] if is_tensor else None

    def _launches(self, outputs: dict[str, int]) -> tuple[Launch, ...]:
        """One for all the arguments if it fits in a kernel, and otherwise one for each."""
        try:
            return (self._launch(tuple(outputs), [*outputs.values()]),) if outputs else ()
        except TooLargeError:
            return tuple(self._launch((name,), [node]) for name, node in outputs.items())

    def _launch(self, arguments: tuple[str, ...], outputs: list[int]) -> Launch:
        nodes, steps = self._graph.reach(outputs), self._graph.steps
        # The first input decides the layout of the outputs, which should be the arguments'.
        tensors = [node for node in nodes if steps[node].operation == "tensor"]
        tensors = sorted(tensors, key=lambda node: node not in self._names) or [self._grad]
        scalars = [node for node in nodes if steps[node].operation == "setting"]
        if max(len(tensors), len(scalars)) > MAX_OPERANDS or len(outputs) > MAX_OUTPUTS:
            raise TooLargeError
        values = self._graph.value_path(self._root)
        operands = self._lowering.operands
        program = self._graph.program(tensors, scalars, outputs, [])
        return Launch(
            arguments,
            Loops(program, None, ("float32", "float64"), is_gradient=True),
            tuple(
                Operand(
                    self._names.get(node, "grad"),
                    "tested" if node in self._names and node not in values else "value",
                    operands[node],
                )
                for node in tensors
            ),
            tuple(operands[node] for node in scalars),
        )
