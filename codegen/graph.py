"""The operations of a formula on one element, each stored once."""

from collections.abc import Iterable

from .model import Fault, Program, Step
from .primitives import PRIMITIVES, REDUCTIONS

COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_MASK_OPERATIONS = frozenset(
    ["truth", "and", "or", "xor", "not", *COMPARISONS.values()]
    + [name for name, primitive in PRIMITIVES.items() if primitive.is_test]
)
_FLAGS = _MASK_OPERATIONS | {"tensor", "setting"}
_KEEP_FLAGS = frozenset(["bit_and", "bit_or", "bit_xor", "bit_not", "held"])


class Graph:
    """A node is the position of its step, and comes after its operands.

    It is a number or a mask, which is a bool as vector units hold it.
    """

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._nodes: dict[tuple[str, tuple[int, ...], str], int] = {}
        self._constants: dict[int, float] = {}
        self._flags: set[int] = set()
        self._masks: dict[int, int] = {}  # what bit operations on flags become in a condition
        self._after_reductions: set[int] = set()

    def add(self, operation: str, *operands: int, constant: str = "") -> int:
        # A Step equals a plain tuple, which is quicker to make.
        node = self._nodes.get((operation, operands, constant))
        if node is not None:
            return node
        step = Step(operation, operands, constant)
        node = self._nodes[step] = len(self.steps)
        self.steps.append(step)
        if operation in _FLAGS or (operation in _KEEP_FLAGS and self._flags.issuperset(operands)):
            self._flags.add(node)
        if operation in REDUCTIONS or not self._after_reductions.isdisjoint(operands):
            self._after_reductions.add(node)
        return node

    def constant(self, value: float) -> int:
        node = self.add("constant", constant=repr(value))
        self._constants[node] = value
        return node

    def value_of(self, node: int) -> float | None:
        return self._constants.get(node)

    def is_mask(self, node: int) -> bool:
        return self.steps[node].operation in _MASK_OPERATIONS

    def is_flag(self, node: int) -> bool:
        """Whether it could be a bool: a mask, an argument, or bit operations on such."""
        return node in self._flags

    def holds_reduction(self, node: int) -> bool:
        return node in self._after_reductions

    def as_mask(self, node: int) -> int:
        step = self.steps[node]
        if step.operation.startswith("bit_") and self.is_flag(node):
            if node not in self._masks:
                # A condition is made of bools, on which these operators are logical.
                logical = step.operation.removeprefix("bit_")
                self._masks[node] = self.add(logical, *map(self.as_mask, step.operands))
            return self._masks[node]
        return node if self.is_mask(node) else self.add("truth", node)

    def as_number(self, node: int) -> int:
        return self.add("number", node) if self.is_mask(node) else node

    def select(self, condition: int, if_true: int, if_false: int) -> int:
        if not (self.is_mask(if_true) and self.is_mask(if_false)):
            return self.add("where", condition, self.as_number(if_true), self.as_number(if_false))
        otherwise = self.add("and", self.add("not", condition), if_false)
        return self.add("or", self.add("and", condition, if_true), otherwise)

    def reach(self, roots: Iterable[int], *, into_reductions: bool = True) -> list[int]:
        """The nodes that `roots` need, in order."""
        needed, waiting = set(), list(roots)
        for node in waiting:
            if node not in needed:
                needed.add(node)
                step = self.steps[node]
                if into_reductions or step.operation not in REDUCTIONS:
                    waiting += step.operands
        return sorted(needed)

    def replace(self, roots: dict[str, int], replacements: dict[int, int]) -> dict[str, int]:
        """The roots as they would be with other nodes in the place of some."""
        new = dict(replacements)
        for node in self.reach(roots.values()) if new else ():
            step = self.steps[node]
            if node not in new and not new.keys().isdisjoint(step.operands):
                operands = [new.get(operand, operand) for operand in step.operands]
                new[node] = self.add(step.operation, *operands, constant=step.constant)
        return {name: new.get(node, node) for name, node in roots.items()}

    def value_path(self, root: int) -> set[int]:
        """The nodes whose values reach `root` other than through a test."""
        reached = {root}
        for node in reversed(range(root + 1)):
            if node in reached and not self.is_mask(node):
                reached.update(self.steps[node].operands)
        return reached

    def divisions_by_zero(self, roots: list[int]) -> list[int]:
        """For each integer division, the mask of the elements whose result needs one by zero.

        Both branches of a `where` are computed, but `where(b != 0, a // b, 0)` must not fail.
        """
        nodes = self.reach(roots, into_reductions=False)
        if not any(map(self._may_divide_by_zero, nodes)):
            return []
        needed: dict[int, int | None] = dict.fromkeys(roots)  # None stands for every element
        faults = []
        for node in reversed(nodes):
            step, when = self.steps[node], needed[node]
            if self._may_divide_by_zero(node):
                faults.append(self._both(when, self.add("eq", step.operands[1], self.constant(0))))
            uses = [when] * len(step.operands)
            if step.operation == "where":
                condition = step.operands[0]
                uses[1:] = self._both(when, condition), self._both(when, self.add("not", condition))
            for operand, use in zip(step.operands, uses, strict=True):
                needed[operand] = self._either(needed.get(operand, use), use)
        return faults

    def program(
        self, inputs: list[int], scalars: list[int], outputs: list[int], faults: list[Fault]
    ) -> Program:
        roots = outputs + [fault.step for fault in faults]
        nodes = self.reach(roots, into_reductions=False)
        numbers = {node: number for number, node in enumerate(nodes)}
        steps = []
        for node in nodes:
            step = self.steps[node]
            if node in inputs:
                steps.append(Step("input", constant=str(inputs.index(node))))
            elif node in scalars:
                steps.append(Step("scalar", constant=str(scalars.index(node))))
            else:
                operands = tuple(map(numbers.__getitem__, step.operands))
                steps.append(Step(step.operation, operands, step.constant))
        return Program(
            inputs=len(inputs),
            scalars=max((scalars.index(node) + 1 for node in nodes if node in scalars), default=0),
            steps=tuple(steps),
            outputs=tuple(numbers[node] for node in outputs),
            faults=tuple(Fault(f.bit, numbers[f.step], f.integers_only) for f in faults),
        )

    def _may_divide_by_zero(self, node: int) -> bool:
        step = self.steps[node]
        primitive = PRIMITIVES.get(step.operation)
        return bool(primitive and primitive.divides and not self.value_of(step.operands[1]))

    def _both(self, left: int | None, right: int) -> int:
        return right if left is None else self.add("and", left, right)

    def _either(self, left: int | None, right: int | None) -> int | None:
        if left is None or right is None:
            return None
        return left if left == right else self.add("or", left, right)
