"""Compiles a formula into variants, and derives their dtype rules."""

from collections.abc import Callable, Iterator
from typing import cast

from .diagnostics import MistakeError, quoted
from .entry import Entry
from .expressions import ExpressionCompiler
from .lowering import Lowering, UndecidedError
from .model import Check, Choice, Fault, Formula, Leaf, Loops, Operand, Program, Variant
from .operators import unwrap
from .primitives import PRIMITIVES, REDUCTIONS
from .scope import Scope, Term, variable
from .signature import BOOL, DTYPE, FLOAT, FLOATING_DTYPES, Base, Expression, literal

MAX_VARIANTS = 64
# The limits of kernels/cpu/engine/loop.h, and those of infer/formula.h.
MAX_OPERANDS = 16
MAX_OUTPUTS = 8
MAX_LOOPS = 256
DIVISION_BY_ZERO_BIT = 31

_MAKE_FLOATS = {"divide", "mean", *(name for name, each in PRIMITIVES.items() if each.floats)}
_INT32_RANGE = range(-(2**31), 2**31)


def compile_formula(
    scope: Scope, requirements: list[Term], expressions: ExpressionCompiler
) -> Formula:
    """`requirements` are the entry's `require`s on elements."""
    entry = scope.entry
    body = scope.term(entry.code)

    def build(outcomes: dict[Expression, bool]) -> Variant:
        lowering = Lowering(entry, expressions, outcomes)
        root = lowering.lower(body)
        for requirement in requirements:
            lowering.require(requirement)
        return _VariantBuilder(entry, lowering, body, root).build()

    tree = explore(build, body)
    variants = leaves(tree)
    return Formula(tree, variants, tuple(dict.fromkeys(variant.loops for variant in variants)))


def explore(build: Callable[[dict[Expression, bool]], Leaf], body: Term) -> Choice[Leaf] | Leaf:
    """Builds a leaf for each outcome of the tests that `build` finds undecided."""
    count = 0

    def decide(outcomes: dict[Expression, bool]) -> Choice[Leaf] | Leaf:
        nonlocal count
        try:
            leaf = build(outcomes)
        except UndecidedError as undecided:
            test = undecided.test
        else:
            count += 1
            if count > MAX_VARIANTS:
                message = f"the tests give more than {MAX_VARIANTS} kernels"
                raise body.mistake(message, "turn some into where(c, a, b)")
            return leaf
        if_true, if_false = (decide({**outcomes, test: outcome}) for outcome in (True, False))
        return if_true if if_true == if_false else Choice(test, if_true, if_false)

    return decide({})


def leaves(tree: Choice[Leaf] | Leaf) -> tuple[Leaf, ...]:
    """Each different one once."""
    if not isinstance(tree, Choice):
        return (tree,)
    branches: tuple[Choice[Leaf] | Leaf, ...] = (tree.if_true, tree.if_false)
    found = (cast("tuple[Leaf, ...]", leaves(branch)) for branch in branches)
    return tuple(dict.fromkeys(leaf for each in found for leaf in each))


class _VariantBuilder:
    def __init__(self, entry: Entry, lowering: Lowering, body: Term, root: int) -> None:
        self._entry = entry
        self._lowering = lowering
        self._graph = lowering.graph
        self._body = body
        self._root = root
        self._nodes = self._graph.reach([root, *lowering.requirements])
        self._with: dict[str, list[int]] = {}  # those nodes, by operation
        for node in self._nodes:
            self._with.setdefault(self._graph.steps[node].operation, []).append(node)
        self._totals = sorted(node for name in REDUCTIONS for node in self._with.get(name, ()))
        self._values = self._graph.value_path(root)
        floats = self._find_floats()
        self._floats = entry.body_kind == "window" or not self._values.isdisjoint(floats)
        self._any_floats = self._floats or bool(floats)
        self._has_bits = any(operation.startswith("bit_") for operation in self._with)
        # Where no tensor's value reaches the result, those that are compared give its dtype.
        self._has_values = not self._values.isdisjoint(self._with.get("tensor", ()))

    def build(self) -> Variant:
        entry, graph = self._entry, self._graph
        if entry.body_kind != "pointwise":
            self._check_reduces()
        tensors, scalars = self._tensors(), self._scalars()
        self._check_limits(len(tensors), len(scalars))
        elements, finish = self._programs(list(tensors), list(scalars))
        faults = [fault for program in (elements, finish) if program for fault in program.faults]
        wide = bool(self._totals or entry.reduction_argument) or any(
            isinstance(value := graph.value_of(node), int) and value not in _INT32_RANGE
            for node in self._with.get("constant", ())
        )
        operands = [*tensors.values(), *scalars.values()]
        return Variant(
            loops=Loops(elements, finish, self._compute_types(operands, wide_integers=wide)),
            tensors=tuple(tensors.values()),
            scalars=tuple(scalars.values()),
            reductions=tuple(map(self._operation, self._totals)),
            requirements=tuple(self._lowering.requirements.values()),
            checks=(*self._lowering.checks, *self._inversion_checks()),
            result=self._result_rule(),
            floats=self._floats,
            tests_floats=self._any_floats and not self._floats,
            divides=any(fault.integers_only for fault in faults),
            wide_integers=wide,
            needs_integers=self._has_bits,
            needs_elements=any(
                self._operation(total) in ("amax", "amin") and not self._reduces_masks(total)
                for total in self._totals
            ),
        )

    def _operation(self, node: int) -> str:
        return self._graph.steps[node].operation

    def _find_floats(self) -> list[int]:
        """The nodes that turn integers into floats."""
        nodes, operands = self._with, self._lowering.operands
        return [
            *(node for operation in _MAKE_FLOATS & nodes.keys() for node in nodes[operation]),
            *(node for node in nodes.get("setting", ()) if operands[node].type == FLOAT),
            *(n for n in nodes.get("constant", ()) if isinstance(self._graph.value_of(n), float)),
        ]

    def _reduces_masks(self, total: int) -> bool:
        return self._operation(self._graph.steps[total].operands[0]) == "number"

    def _check_reduces(self) -> None:
        if not self._totals:
            known = (n for n in REDUCTIONS if n != "prod" or self._entry.body_kind == "reduce")
            hint = f"call {', '.join(known)}, or use 'pointwise:'"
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
            (len(self._totals), MAX_OUTPUTS, "reductions"),
            (len(self._lowering.requirements), DIVISION_BY_ZERO_BIT, "requirements on elements"),
        ):
            if count > limit:
                message = f"a formula can have {limit} {what}, but this has {count}"
                raise MistakeError(self._body.code.text.location, message, "split the op")

    def _given(self, wanted: Base) -> Iterator[tuple[str, Expression]]:
        """The arguments of that type that are known not to be None."""
        for argument in self._entry.signature.arguments:
            if argument.type.base is not wanted:
                continue
            value = variable(argument)
            if not argument.type.optional:
                yield argument.name, value
            elif value in self._lowering.present:
                yield argument.name, unwrap(value)

    def _is_only_tested(self, node: int) -> bool:
        return self._has_values and node in self._nodes and node not in self._values

    def _conditions(self) -> set[int]:
        """The nodes of which only the truth is used."""
        steps = [self._graph.steps[node] for node in self._nodes]
        bare = {step.operands[0] for step in steps if step.operation == "truth"}
        used = {node for step in steps if step.operation != "truth" for node in step.operands}
        return bare - used - {self._root}

    def _tensors(self) -> dict[int, Operand]:
        conditions = self._conditions() if "truth" in self._with else set()
        tensors = {}
        for name, value in self._given(Base.TENSOR):
            node = self._lowering.operand(value)
            role = "tested" if self._is_only_tested(node) else "value"
            tensors[node] = Operand(name, "condition" if node in conditions else role, value)
        return tensors

    def _scalars(self) -> dict[int, Operand]:
        """Those that the loops read, and then those that only take part in promotion."""
        lowering = self._lowering
        scalars = {}
        for node in self._with.get("setting", ()):
            value = lowering.operands[node]
            name = str(value.value) if value.kind == "variable" else lowering.origins[node].text
            scalars[node] = Operand(
                name, "coefficient" if node in self._values else "tested", value
            )
        defaults = {each.name: each.default for each in self._entry.signature.arguments}
        for name, value in self._given(Base.SCALAR):
            default, node = defaults[name], lowering.operand(value)
            # As in PyTorch, `other` in add(self, other, alpha=1) promotes, and `alpha` does not.
            has_number = default and not (default.is_literal and default.value is None)
            if not has_number and not self._is_only_tested(node):
                scalars[node] = Operand(name, "value", value)
        return scalars

    def _inversion_checks(self) -> Iterator[Check]:
        """`~` on numbers inverts bits, which would leave a bool true either way."""
        for node in self._graph.reach(self._with.get("bit_not", ())):
            if self._operation(node) == "tensor":
                tensor, name = self._lowering.operands[node], self._lowering.origins[node].text
                dtype = Expression("attribute", DTYPE, (tensor,), "dtype")
                test = Expression("infix", BOOL, (dtype, literal("bool", DTYPE)), "!=")
                yield Check(f"integers in {name}, whose bits `~` inverts", test, (("it", dtype),))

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
        masks = [] if self._any_floats else self._graph.divisions_by_zero(outputs)
        return [Fault(DIVISION_BY_ZERO_BIT, mask, integers_only=True) for mask in masks]

    def _result_rule(self) -> str:
        if self._graph.is_mask(self._root):
            return "bool"
        if self._totals and not self._floats and all(map(self._reduces_masks, self._totals)):
            return "int64"
        widens = any(self._operation(total) in ("sum", "prod") for total in self._totals)
        return "widened" if widens else "promoted"

    def _compute_types(self, operands: list[Operand], *, wide_integers: bool) -> tuple[str, ...]:
        """Every type that the runtime's promotion can choose for these operands."""
        dtypes, roles = set(self._entry.dtypes), {operand.role for operand in operands}
        if "value" not in roles:  # nothing is held to `dtypes`, and the formula's numbers decide
            dtypes |= {"int64", "float32"}
        if self._entry.body_kind == "window":  # its engine widens long sums
            dtypes |= {"float32", "float64"}
        takes_integers = not dtypes <= {*FLOATING_DTYPES}
        takes_float32 = bool(dtypes & {"float16", "bfloat16", "float32"})
        integers = takes_integers and not self._any_floats
        tests_wider = "tested" in roles or (takes_integers and self._any_floats != self._floats)
        has_floats = not self._has_bits
        needed = {
            "float32": has_floats and (takes_float32 or (takes_integers and self._floats)),
            "float64": has_floats and ("float64" in dtypes or tests_wider),
            "int32": integers and not wide_integers,
            "int64": integers,
        }
        if not any(needed.values()):
            message = "'&', '|', '^' and '~' on numbers need integers, but this formula has floats"
            hint = "put each comparison in parentheses, as in (a > 0) & (b > 0)"
            raise self._body.mistake(message, hint)
        return tuple(name for name, is_needed in needed.items() if is_needed)
