"""The rows. A new one for Python takes a line here and nothing else."""

from .model import Library, Row, Suite, Workload

_VECTOR = (8,)
_MATRIX = (8, 8)

_CPP_CALLS = [
    Row(workload, target, Library.LIBTORCH)
    for workload, target in [
        (Workload("noop(a)", (_VECTOR,)), 8),
        (Workload("boxed_noop(a)", (_VECTOR,)), None),
        (Workload("add(a, b)", (_VECTOR, _VECTOR)), 8),
        (Workload("exp(a)", (_VECTOR,)), 8),
        (Workload("sum(a)", (_VECTOR,)), 8),
        (Workload("softmax(a, 1)", (_MATRIX,)), 8),
        (Workload("mm(a, b)", (_MATRIX, _MATRIX)), 8),
        (Workload("mm(a, b)", (_MATRIX, _MATRIX), autocast=True), 8),
    ]
]

_PYTHON_CALLS = [
    Row(Workload(statement, (_VECTOR, _VECTOR)), target, peer)
    for peer, target in [(Library.TORCH, 5), (Library.NUMPY, None)]
    for statement in ["add(a, b)", "a + b"]
]

_SWIGLU = Workload("swiglu(a, b)", ((256, 4096), (256, 4096)))
_FUSED = [Row(_SWIGLU, 2), Row(_SWIGLU, 1, Library.TORCH_COMPILE)]

_MEMORY_BOUND = [
    Row(Workload(statement, (shape,), bounds=bounds), target if has_targets else None)
    for shape, has_targets in [((512, 1024), True), ((1001, 333), False)]
    for statement, bounds, target in [
        ("exp(a)", None, 1.5),
        ("log(a)", (0.01, 100), 1.5),
        ("softmax(a, 0)", None, 1.5),
        ("softmax(a, 1)", None, 1.5),
        ("sum(a)", None, 1),
        ("sum(a, 0)", None, 1),
        ("sum(a, 1)", None, 1),
    ]
]

_SQUARES = ((512, 512), (512, 512))
_GEMM = [
    Row(Workload("mm(a, b)", _SQUARES), 0.9),
    Row(Workload("mm(a, b)", _SQUARES, "bfloat16"), 0.85, Library.OPSMITH, peer_dtype="float32"),
    Row(Workload("mm(a, b)", _SQUARES, "bfloat16")),
]

SUITES = {
    "cpp": Suite("Calls from C++", _CPP_CALLS, Library.OPSMITH_CPP, threaded=False),
    "python": Suite("Calls from Python", _PYTHON_CALLS, threaded=False),
    "fused": Suite("A fused op from its YAML entry", _FUSED),
    "memory": Suite("Memory-bound ops", _MEMORY_BOUND),
    "gemm": Suite("Matrix products", _GEMM),
}
