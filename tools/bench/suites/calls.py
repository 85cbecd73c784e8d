"""The cost of a call on a tiny tensor, and of an op that a user wrote as a formula."""

from dataclasses import replace

from ..results import Target
from ..suite import Suite
from ..workload import Input, Library, Workload, dimensions


def _row(statement: str, *shapes: tuple[int, ...]) -> Workload:
    label = f"{statement}, {dimensions(*shapes[0])}"
    return Workload(label, statement, tuple(map(Input, shapes)))


def _each_row(name: str, least: float | None, peer: Library, rows: str = "") -> Target:
    return Target(name, least, rows=rows, peer=peer.value, statistic="worst row")


_VECTOR = (8,)
_MATRIX = (8, 8)

CPP = Suite(
    "Calls from C++",
    [
        replace(_row("noop(a)", _VECTOR), has_result=False),
        replace(_row("boxed_noop(a)", _VECTOR), has_result=False),
        _row("add(a, b)", _VECTOR, _VECTOR),
        _row("exp(a)", _VECTOR),
        _row("sum(a)", _VECTOR),
        _row("softmax(a, 1)", _MATRIX),
        _row("mm(a, b)", _MATRIX, _MATRIX),
        replace(_row("mm(a, b)", _MATRIX, _MATRIX), autocast=True),
    ],
    (_each_row("typed calls from C++", 8, Library.LIBTORCH, rows="^(?!boxed)"),),
    peers=(Library.LIBTORCH,),
    ours=Library.OPSMITH_CPP,
    threaded=False,
    patience=3,
    has_limits=False,
)

PYTHON = Suite(
    "Calls from Python",
    [_row(statement, _VECTOR, _VECTOR) for statement in ("add(a, b)", "a + b")],
    (_each_row("calls from Python", 5, Library.TORCH),),
    peers=(Library.TORCH, Library.NUMPY),
    threaded=False,
    patience=3,
    has_limits=False,
)

FUSED = Suite(
    "A fused op from its YAML entry",
    [_row("swiglu(a, b)", (256, 4096), (256, 4096))],
    (_each_row("a fused op", 2, Library.TORCH), _each_row("a fused op", 1, Library.TORCH_COMPILE)),
    peers=(Library.TORCH, Library.TORCH_COMPILE),
    patience=3,
)

BRIDGE = Suite(
    "A fused op inside PyTorch",
    FUSED.workloads,
    (_each_row("a bridged op", 2, Library.TORCH),),
    peers=(Library.TORCH,),
    ours=Library.BRIDGE,
    patience=3,
)

BRIDGED_CALL = Suite(
    "Calls through torch.ops",
    [_row("swiglu(a, b)", _VECTOR, _VECTOR)],
    (_each_row("a bridged call", 1, Library.CUSTOM_OP),),
    peers=(Library.CUSTOM_OP,),
    ours=Library.BRIDGE,
    legend="The peer's op is a Python function that returns `silu(gate) * up`.",
    threaded=False,
    patience=3,
    has_limits=False,
)
