"""Bounds what a schema's expressions may grow to, once their lets and ops are written out."""

from .diagnostics import MistakeError
from .entry import Entry
from .scope import Term
from .signature import Expression
from .syntax import MAX_DEPTH

MAX_WORK = 20_000  # nodes in an entry's body, and as many again in its gradient
# Any run of entries may take a reserve, and an allowance for each of them.
RESERVE = 60_000
ALLOWANCE = 2_000
MAX_INLINED_DEPTH = 64  # ops within ops
TOO_DEEP = "with its lets and ops written out, the expression is too deep"
_MAX_HEIGHT = 2 * MAX_DEPTH  # a conversion may stand between any two levels that were written


class SchemaBudget:
    """Keeps many large entries from taking minutes, where each alone is within its limit."""

    def __init__(self) -> None:
        self.left = RESERVE

    @property
    def is_spent(self) -> bool:
        return self.left < 0

    def allow_entry(self) -> None:
        self.left = min(self.left + ALLOWANCE, RESERVE)


class Budget:
    """Counts the nodes of one body or gradient."""

    def __init__(self, shared: SchemaBudget | None = None) -> None:
        self._shared = shared or SchemaBudget()
        self._spent = 0
        # By id, since hashing a tree whose branches are shared takes as long as writing it out.
        self._measured: dict[int, tuple[int, int, Expression]] = {}
        self._placed: set[int] = set()

    def spend(self, term: Term, nodes: int = 1) -> None:
        self._spent += nodes
        self._shared.left -= nodes
        if self._spent > MAX_WORK:
            message = f"with its lets and ops written out, the entry passes {MAX_WORK} nodes"
            raise _mistake(term, message, "split it, or use a composite")
        if self._shared.left < 0:
            message = (
                "with their lets and ops written out, the entries up to this one pass "
                f"{RESERVE} nodes and {ALLOWANCE} more for each"
            )
            raise _mistake(term, message, "call large ops from composites, which inline nothing")

    def enter(self, call: Term, callee: Entry) -> None:
        """Charges for inlining an op, whose lets cost something even if it uses none."""
        if len(call.scope.callers) >= MAX_INLINED_DEPTH:
            raise _mistake(call, TOO_DEEP, f"ops are inlined at most {MAX_INLINED_DEPTH} deep")
        self.spend(call, len(callee.lets))

    def admit(self, term: Term, value: Expression) -> Expression:
        """Charges for the parts that it repeats, each of which the C++ will spell out again."""
        if value.operands and self._measure(term, value)[1] > _MAX_HEIGHT:
            raise _mistake(term, TOO_DEEP, "split the op")
        return value

    def _measure(self, term: Term, value: Expression) -> tuple[int, int, Expression]:
        """Its size and height, and itself, so that its id stays its own."""
        if known := self._measured.get(id(value)):
            return known
        size, height = 1 + len(value.operands), 1
        for operand in value.operands:
            if operand.operands:
                its_size, its_height, _ = self._measure(term, operand)
                size, height = size + its_size - 1, max(height, its_height + 1)
                if id(operand) in self._placed:
                    self.spend(term, its_size)
                self._placed.add(id(operand))
        measured = self._measured[id(value)] = (size, height, value)
        return measured


def _mistake(term: Term, message: str, hint: str) -> MistakeError:
    """At the entry into which the others were being inlined."""
    outermost = (*term.scope.callers, term.scope.entry)[0]
    return MistakeError(outermost.func.locate(0), message, hint)
