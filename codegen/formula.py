"""Compiles a `pointwise` or `reduce` body into variants, and derives their dtype rules."""

from collections.abc import Iterator

from .catalogue import Catalogue
from .diagnostics import MistakeError, quoted
from .entry import Entry
from .expressions import ExpressionCompiler
from .lowering import Lowering, UndecidedError
from .model import Choice, Fault, Formula, Loops, Operand, Program, Variant
from .operators import unwrap
from .primitives import PRIMITIVES, REDUCTIONS
from .scope import Scope, Term, variable
from .signature import FLOAT, FLOATING_DTYPES, SCALAR, TENSOR, Expression

MAX_VARIANTS = 64
# The limits of kernels/cpu/engine/loop.h, and the fault bits of infer/formula.h.
MAX_OPERANDS = 16
MAX_REDUCTIONS = 8
DIVISION_BY_ZERO_BIT = 31

_INT32_RANGE = range(-(2**31), 2**31)


def compile_formula(
    scope: Scope, requirements: list[Term], catalogue: Catalogue, expressions: ExpressionCompiler
) -> Formula:
    """`requirements` are the entry's `require`s on elements."""
    entry = scope.entry
    body = scope.term(entry.code)
    leaves = 0

    def explore(outcomes: dict[Expression, bool]) -> Choice | Variant:
        nonlocal leaves
        lowering = Lowering(entry, catalogue, expressions, outcomes)
        try:
            root = lowering.lower(body)
            for requirement in requirements:
                lowering.require(requirement)
        except UndecidedError as undecided:
            test = undecided.test
        else:
            leaves += 1
            if leaves > MAX_VARIANTS:
                message = f"the tests give more than {MAX_VARIANTS} kernels"
                raise body.mistake(message, "turn some into where(c, a, b)")
            return _VariantBuilder(entry, lowering, body, root).build()
        if_true, if_false = (explore({**outcomes, test: outcome}) for outcome in (True, False))
        return if_true if if_true == if_false else Choice(test, if_true, if_false)

    tree = explore({})
    variants = tuple(dict.fromkeys(_leaves(tree)))
    return Formula(tree, variants, tuple(dict.fromkeys(variant.loops for variant in variants)))


def _leaves(tree: Choice | Variant) -> Iterator[Variant]:
    if isinstance(tree, Variant):
        yield tree
    else:
        yield from _leaves(tree.if_true)
        yield from _leaves(tree.if_false)


class _VariantBuilder:
    def __init__(self, entry: Entry, lowering: Lowering, body: Term, root: int) -> None:
        self._entry = entry
        self._lowering = lowering
        self._graph = lowering.graph
        self._body = body
        self._root = root
        self._nodes = self._graph.reach([root, *lowering.requirements])
        self._totals = [node for node in self._nodes if self._operation(node) in REDUCTIONS]
        self._floats = any(map(self._makes_floats, self._nodes))

    def build(self) -> Variant:
        entry, graph = self._entry, self._graph
        if entry.body_kind == "reduce":
            self._check_reduces()
        tensors, scalars = self._tensors(), self._scalars()
        self._check_limits(len(tensors), len(scalars))
        elements, finish = self._programs(list(tensors), list(scalars))
        faults = [fault for program in (elements, finish) if program for fault in program.faults]
        wide = bool(self._totals or entry.reduction_argument) or any(
            isinstance(value := graph.value_of(node), int) and value not in _INT32_RANGE
            for node in self._nodes
        )
        return Variant(
            loops=Loops(elements, finish, self._compute_types(wide_integers=wide)),
            tensors=tuple(tensors.values()),
            scalars=tuple(scalars.values()),
            reductions=tuple(map(self._operation, self._totals)),
            requirements=tuple(self._lowering.requirements.values()),
            checks=tuple(self._lowering.checks),
            result=self._result_rule(),
            floats=self._floats,
            divides=any(fault.integers_only for fault in faults),
            wide_integers=wide,
            needs_elements=any(
                self._operation(total) in ("amax", "amin") and not self._reduces_masks(total)
                for total in self._totals
            ),
        )

    def _operation(self, node: int) -> str:
        return self._graph.steps[node].operation

    def _makes_floats(self, node: int) -> bool:
        operation = self._operation(node)
        if operation in PRIMITIVES:
            return PRIMITIVES[operation].floats
        if operation == "setting":
            return self._lowering.operands[node].type == FLOAT
        return operation in ("divide", "mean") or isinstance(self._graph.value_of(node), float)

    def _reduces_masks(self, total: int) -> bool:
        return self._operation(self._graph.steps[total].operands[0]) == "number"

    def _check_reduces(self) -> None:
        if not self._totals:
            hint = f"call {', '.join(REDUCTIONS)}, or use 'pointwise:'"
            raise self._body.mistake("the formula reduces nothing", hint)
        for node in self._graph.reach([self._root], into_reductions=False):
            if self._operation(node) == "tensor":
                origin = self._lowering.origins[node]
                hint = "to mix a tensor with its own totals, write a composite"
                raise origin.mistake(f"{quoted(origin.text)} is used outside a reduction", hint)

    def _check_limits(self, tensors: int, scalars: int) -> None:
        for count, limit, what in (
            (tensors, MAX_OPERANDS, "tensors"),
            (scalars, MAX_OPERANDS, "numbers that are not constants"),
            (len(self._totals), MAX_REDUCTIONS, "reductions"),
            (len(self._lowering.requirements), DIVISION_BY_ZERO_BIT, "requirements on elements"),
        ):
            if count > limit:
                message = f"a formula can have {limit} {what}, but this has {count}"
                raise MistakeError(self._body.code.text.location, message, "split the op")

    def _given(self, wanted: object) -> Iterator[tuple[str, Expression]]:
        """The arguments of that type that are known not to be None."""
        for argument in self._entry.signature.arguments:
            value = variable(argument)
            if argument.type == wanted:
                yield argument.name, value
            elif argument.type.present == wanted and value in self._lowering.present:
                yield argument.name, unwrap(value)

    def _tensors(self) -> dict[int, Operand]:
        steps = [self._graph.steps[node] for node in self._nodes]
        tested = {step.operands[0] for step in steps if step.operation == "truth"}
        valued = {node for step in steps if step.operation != "truth" for node in step.operands}
        conditions = tested - valued - {self._root}
        nodes = (
            (self._lowering.operand(value), name, value) for name, value in self._given(TENSOR)
        )
        return {
            node: Operand(name, "condition" if node in conditions else "value", value)
            for node, name, value in nodes
        }

    def _scalars(self) -> dict[int, Operand]:
        """Those that the loops read, and then those that only take part in promotion."""
        lowering = self._lowering
        scalars = {
            node: Operand(lowering.origins[node].text, "coefficient", lowering.operands[node])
            for node in self._nodes
            if self._operation(node) == "setting"
        }
        defaults = {each.name: each.default for each in self._entry.signature.arguments}
        for name, value in self._given(SCALAR):
            default = defaults[name]
            # As in PyTorch, `other` in add(self, other, alpha=1) promotes, and `alpha` does not.
            if not default or (default.is_literal and default.value is None):
                scalars[lowering.operand(value)] = Operand(name, "value", value)
        return scalars

    def _programs(
        self, tensors: list[int], scalars: list[int]
    ) -> tuple[Program | None, Program | None]:
        graph = self._graph
        result = graph.as_number(self._root)
        outputs = [graph.steps[total].operands[0] for total in self._totals] or [result]
        failed = [graph.add("not", node) for node in self._lowering.requirements]
        faults = [Fault(bit, node) for bit, node in enumerate(failed)]
        faults += self._division_faults(outputs)
        elements = graph.program(tensors, scalars, outputs, faults)
        if not self._totals:
            return elements, None
        finish = graph.program(self._totals, scalars, [result], self._division_faults([result]))
        is_direct = outputs == tensors and len(tensors) == 1 and not faults
        return None if is_direct else elements, None if [result] == self._totals else finish

    def _division_faults(self, outputs: list[int]) -> list[Fault]:
        masks = [] if self._floats else self._graph.divisions_by_zero(outputs)
        return [Fault(DIVISION_BY_ZERO_BIT, mask, integers_only=True) for mask in masks]

    def _result_rule(self) -> str:
        if self._graph.is_mask(self._root):
            return "bool"
        if self._totals and not self._floats and all(map(self._reduces_masks, self._totals)):
            return "int64"
        widens = any(self._operation(total) in ("sum", "prod") for total in self._totals)
        return "widened" if widens else "promoted"

    def _compute_types(self, *, wide_integers: bool) -> tuple[str, ...]:
        dtypes = set(self._entry.dtypes)
        takes_integers = not dtypes <= {*FLOATING_DTYPES}
        takes_float32 = bool(dtypes & {"float16", "bfloat16", "float32"})
        integers = takes_integers and not self._floats
        needed = {
            "float32": takes_float32 or (takes_integers and self._floats),
            "float64": "float64" in dtypes,
            "int32": integers and not wide_integers,
            "int64": integers,
        }
        return tuple(name for name, is_needed in needed.items() if is_needed)
