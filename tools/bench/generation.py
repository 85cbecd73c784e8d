"""Times `opsmith gen` beside torchgen, and `opsmith check` on schemas that pass a limit."""

import importlib.util
import re
import runpy
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from .commands import PYTHON_MODULE, ROOT, run
from .results import Figure, Measurement, Section, Target, Timing
from .suite import SKIPPED, Plan
from .workload import BenchmarkError

TITLE = "Generating code"
_LEGEND = (
    "Each time is that of a whole command, with Python's caches warm. The ops are a mix of every "
    "body. torchgen writes ATen's sources from the installed PyTorch's `native_functions.yaml`."
)
_PEER = "torchgen"
_FEW, _MANY = 300, 3000
_PAST_LIMITS = ROOT / "tests/codegen/past_limits.py"

# Each `#` becomes the op's number, so that no two entries are alike.
_ENTRIES = (
    """scale#(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
    dtypes: numeric
    pointwise: self + alpha * other * #""",
    """gate#(Tensor x#, Tensor up, float beta=1.5) -> Tensor
    pointwise: x# * sigmoid(x# * beta) * up + #""",
    """act#(Tensor x, Tensor? bias#=None) -> Tensor
    pointwise: silu(x if bias# is None else x + bias#) * #""",
    """norm#(Tensor self, int[1]? dim=None, bool keepdim=False, float eps#=1e-6) -> Tensor
    reduce: sqrt(mean(self * self) + eps#)""",
    """pool#(Tensor x, int[2] kernel_size, int[2] stride=[], int[2] padding=0) -> Tensor
    window: mean(abs(x)) * #""",
    """mlp#(Tensor x, Tensor w#, Tensor v, Tensor? bias=None) -> Tensor
    composite: linear(gelu(linear(x, w#, bias)), v)""",
    """attend#(Tensor q, Tensor k#, float scale=1.0) -> (Tensor, Tensor)
    require: q.shape[-1] == k#.shape[-1]
    let:
      scores: linear(q, k#) * scale
    composite: (softmax(scores, -1), scores)""",
    """blur#(Tensor image, int radius#=1) -> Tensor
    infer: blur#_shape
    kernels: {cpu: blur#, cuda: blur#}""",
    """solve#(Tensor a, Tensor b#, bool upper=False) -> Tensor
    shape: b#.shape
    kernels: {cpu: solve#}
    grad:
      b#: matmul(a, grad)""",
    """window#(Tensor(a) self, int dim, int start#=0, int? end=None) -> Tensor(a)
    kernels: {any: window#}""",
)


def measure_generation(plan: Plan) -> Section:
    with TemporaryDirectory() as name:
        folder = Path(name)
        if plan.quick:
            row = Measurement("10 ops", "", 1, _time_ours(folder, 10, 1))
            return Section(TITLE, [row], legend=_LEGEND)
        none, few, many = (_time_ours(folder, count, 3) for count in (0, _FEW, _MANY))
        theirs = _time_torchgen(folder) if plan.peers else Timing(None, note=SKIPPED)
        refusals = _time_refusals(folder)
    rows = [
        Measurement("no ops", "", 1, none),
        Measurement(f"{_FEW} ops", "", 1, few),
        Measurement(f"{_MANY:,} ops", "", 1, many, {_PEER: theirs}),
    ]
    slowest = max(refusals, key=refusals.__getitem__)
    figures = [
        Figure(f"time for {_MANY:,} ops over that for {_FEW}", many / few, _MANY / _FEW, "x"),
        Figure(f"refusing a schema, median of {len(refusals)}", median(refusals.values()), 2, "s"),
        Figure(f"refusing the slowest ({slowest})", refusals[slowest], 2, "s"),
    ]
    target = Target(f"generating {_MANY:,} ops", 5, peer=_PEER, statistic="worst row")
    return Section(TITLE, rows, (target,), figures, _LEGEND)


def _schema(count: int) -> str:
    entries = (
        f"  - func: {_ENTRIES[number % len(_ENTRIES)].replace('#', str(number))}\n"
        f"    doc: What op {number} does to its `input`, in a sentence.\n"
        "    autocast: promote\n"
        for number in range(count)
    )
    return f"version: 1\nnamespace: many\nops:{' []' * (not count)}\n{''.join(entries)}"


def _seconds(work: Callable[..., object], *arguments: str | Path) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def _time_ours(folder: Path, count: int, repeats: int) -> float:
    schema = folder / "ops.yaml"
    schema.write_text(_schema(count), encoding="utf-8")
    # An installed package has its bytecode, as torchgen does, but a build folder may lack it.
    environment = {"PYTHONDONTWRITEBYTECODE": ""} if repeats > 1 else {}
    command = (*PYTHON_MODULE, "opsmith", "gen", schema, "-o")
    generate = partial(run, *command, environment=environment)
    return median(_seconds(generate, folder / f"{count}-{n}") for n in range(repeats))


def _time_torchgen(folder: Path) -> Timing:
    found = importlib.util.find_spec("torchgen")
    if not found or not found.origin:
        return Timing(None, note="cannot run: PyTorch is not installed")
    sources = Path(found.origin).with_name("packaged") / "ATen"
    outputs = ("--install-dir", folder / "aten", "--aoti-install-dir", folder / "aoti")
    outputs += ("--headeronly-install-dir", folder / "headers")
    try:
        seconds = _seconds(run, *PYTHON_MODULE, "torchgen.gen", "--source-path", sources, *outputs)
    except BenchmarkError as error:
        return Timing(None, note=f"cannot run: {error}")
    return Timing(seconds)


def _time_refusals(folder: Path) -> dict[str, float]:
    """For each schema that the tests of the limits use."""
    schema, times = folder / "large.yaml", {}
    for name, (make, pattern) in runpy.run_path(str(_PAST_LIMITS))["SCHEMAS"].items():
        schema.write_text(make(), encoding="utf-8")
        start = time.perf_counter()
        command = (*PYTHON_MODULE, "opsmith", "check", schema)
        done = subprocess.run(command, capture_output=True, errors="replace", check=False)
        times[name] = time.perf_counter() - start
        if done.returncode != 1 or not re.search(pattern, done.stderr, re.DOTALL):
            raise BenchmarkError(f"the schema '{name}' was not refused as its test expects")
    return times
