"""Forks, exit, faults and memory in a long-running interpreter; see also tests/runtime/server."""

import os

import pytest

import opsmith

WORK = """
import numpy, opsmith

def work(opsmith=opsmith, array=numpy.ones((256, 256), numpy.float32)):
    weight = opsmith.clone(array).requires_grad_()
    with opsmith.Profiler(), opsmith.autocast(opsmith.bfloat16):
        (opsmith.from_dlpack(array) @ weight).sum().backward()
    return int(weight.grad.sum().item()) == 256**3
"""

# `exit` flushes its streams after every library's destructors, and this one's reader is slow.
SLOW_END = """
import ctypes
libc = ctypes.CDLL(None)
libc.popen.restype = libc.malloc.restype = ctypes.c_void_p
pipe = ctypes.c_void_p(libc.popen(b"sleep 1; cat >/dev/null", b"w"))
libc.setvbuf(pipe, ctypes.c_void_p(libc.malloc(2**20)), 0, 2**20)
libc.fputs(b"x" * 2**18, pipe)
"""

LIVE_BYTES = """
import ctypes, gc, sys

class Heap(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]

def live():
    gc.collect()
    libc = ctypes.CDLL(None)
    if sanitized := getattr(libc, "__sanitizer_get_current_allocated_bytes", None):
        return sanitized(), sys.getallocatedblocks()
    libc.mallinfo2.restype = Heap
    counts = libc.mallinfo2().counts
    return counts[4] + counts[7], sys.getallocatedblocks()  # mapped, and in use in the arenas
"""

is_sanitized = "asan" in os.environ.get("LD_PRELOAD", "")


def test_ops_work_in_atexit_and_in_finalizers(run_python):
    program = """
import atexit, os, threading

class Late:
    def __del__(self, work=work, write=os.write):
        write(1, b"worked " if work() else b"failed ")

late = Late()
local = threading.local()
thread = threading.Thread(target=lambda: setattr(local, "late", Late()))
thread.start(), thread.join()
atexit.register(Late)
"""
    assert run_python(WORK + program) == "worked worked worked"


def test_values_pass_through_numpy_while_python_clears_its_modules(run_python):
    program = """
import os, opsmith
opsmith.tensor(0)

class Late:
    def __del__(self, tensor=opsmith.tensor, write=os.write):
        write(1, b"%r" % (tensor([1.0]) + 1).tolist())

late = Late()
"""
    assert run_python(program) == "[2.0]"


@pytest.mark.parametrize("dtype", ["float32", "float64"], ids=["OpenMP", "OpenBLAS"])
def test_exit_waits_for_the_op_that_a_daemon_thread_is_in(run_python, dtype):
    program = f"""
import threading, time, opsmith
opsmith.set_num_threads(2)
x = opsmith.zeros([800, 800], dtype=opsmith.{dtype})
threading.Thread(target=opsmith.chain_matmul, args=([x] * 12,), daemon=True).start()
time.sleep(0.01)
"""
    assert run_python(SLOW_END + program) == ""


def test_exit_ends_a_daemon_thread_that_is_in_a_callback(run_python):
    program = """
import threading, opsmith
inside = threading.Event()
def spin(x):
    while True:
        inside.set()
threading.Thread(target=opsmith.vjp, args=(spin, opsmith.ones([1])), daemon=True).start()
inside.wait()
"""
    assert run_python(program) == ""


@pytest.mark.skipif(is_sanitized, reason="a child can inherit the sanitizer's locks")
def test_a_forked_child_works_and_exits_while_the_parent_s_threads_run_ops(run_python):
    program = """
import os, signal, sys, threading, warnings
warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads
opsmith.set_num_threads(2)
done = threading.Event()
def keep_working():
    while not done.is_set():
        work()
thread = threading.Thread(target=keep_working)
thread.start()
statuses = []
for _ in range(5):
    work()
    if (child := os.fork()) == 0:
        signal.alarm(20)  # less than its exit would wait for a thread that it does not have
        sys.exit(not work())
    statuses.append(os.waitpid(child, 0)[1])
done.set()
print(statuses)
"""
    assert run_python(WORK + program) == "[0, 0, 0, 0, 0]"


def test_an_exception_of_any_type_from_a_kernel_is_a_runtime_error(probe, x):
    with opsmith.autocast(opsmith.float16), opsmith.observe() as calls:
        with pytest.raises(RuntimeError, match="no std::exception"):
            probe.throw_a_number(x)
        assert opsmith.mm(x, x.transpose(0, 1)).dtype == opsmith.float16
    assert (calls[0].schema.name, calls[0].results, calls[1].depth) == ("throw_a_number", (), 0)


def test_memory_is_flat_over_many_calls_and_threads(run_python):
    calls = 10_000_000 if "OPSMITH_FULL_SWEEPS" in os.environ else 100_000
    program = f"""
import random, threading, numpy, opsmith
weight = opsmith.randn(32, 32).requires_grad_()
arrays = numpy.ones((4000, 32), numpy.float32)

def serve():  # a hundred times ten calls
    for request in range(100):
        rows = random.randint(600, 4000) if request == 0 else random.randint(1, 40)
        with opsmith.autocast(opsmith.bfloat16, enabled=request % 2 == 0):
            hidden = opsmith.linear(arrays[:rows], weight[: random.randint(1, 32)]).relu_()
        opsmith.cat([hidden, hidden]).detach().max(0)[0].numpy()
        hidden.sum().backward()
        try:
            hidden.view(rows + 1, "x")
        except TypeError:
            assert opsmith.cpu_cached_bytes() <= 2**20

def serve_observed():
    with opsmith.observe():
        serve()

def live_after(calls):
    opsmith.set_cpu_cache_limit(2**20)
    for batch in range(calls // 1000):
        if batch % 2 == 0:
            serve()
            continue
        thread = threading.Thread(target=serve_observed if batch % 10 == 1 else serve)
        thread.start(), thread.join()
    opsmith.set_cpu_cache_limit(0)
    return live()

warm = live_after(20_000)
print(*(now - then for now, then in zip(live_after({calls}), warm)))
"""
    growth_in_bytes, growth_in_objects = map(int, run_python(LIVE_BYTES + program, 3600).split())
    # Freed blocks that threads keep count too. The least leak in each request would be more.
    assert growth_in_bytes < 250_000
    assert growth_in_objects < 100


def test_the_block_cache_keeps_to_its_limit():
    limit = opsmith.cpu_cache_limit()
    assert limit == 512 * 2**20
    try:
        opsmith.set_cpu_cache_limit(0)
        opsmith.set_cpu_cache_limit(3 * 2**20)
        held = [opsmith.empty([2**20], dtype=opsmith.uint8) for _ in range(5)]
        assert opsmith.cpu_cached_bytes() == 0
        del held
        assert opsmith.cpu_cached_bytes() == opsmith.cpu_cache_limit() == 3 * 2**20
        opsmith.set_cpu_cache_limit(2**20)
        assert opsmith.cpu_cached_bytes() == 2**20
    finally:
        opsmith.set_cpu_cache_limit(limit)


@pytest.mark.parametrize(
    ("limit", "error"),
    [(-1, ValueError), (2**64, ValueError), (1.0, TypeError), (True, TypeError), (None, TypeError)],
)
def test_a_bad_cache_limit_is_refused(limit, error):
    before = opsmith.cpu_cache_limit()
    with pytest.raises(error, match="must"):
        opsmith.set_cpu_cache_limit(limit)
    assert opsmith.cpu_cache_limit() == before


def test_ops_fit_the_stack_that_the_manual_asks_for(run_python):
    """64 KiB are for Python. ASan pads every frame, so it gets four times the stack."""
    program = """
import os, threading, opsmith as o
o.set_num_threads(1)

def work():
    for dtype in (o.bfloat16, o.float32, o.float64):
        x = o.randn([2, 40, 33, 35], dtype=dtype).requires_grad_()
        crossed, filters = x.transpose(1, 3), o.randn([40, 40, 3, 3], dtype=dtype)
        for y in (
            o.lerp(x, crossed.contiguous().transpose(1, 3), x[:, :1]),
            x.var([0, 2]),
            crossed.amax([1]),
            o.mse_loss(x, x.flip([3])),
            x @ x.transpose(2, 3),
            o.conv2d(x, filters),
            x.softmax(1),
            o.layer_norm(x, [35]),
            o.lp_pool2d(x.abs(), 2, 3),
            o.max_pool2d(x, 3),
            x.sort(2)[0],
            o.scaled_dot_product_attention(x, x, x),
            x.cumsum(2),
            o.upsample_bilinear2d(x, [50, 50], False),
        ):
            y.sum().backward()
    print("done")

threading.stack_size((256 + 64) * 1024 * (4 if "ASAN_OPTIONS" in os.environ else 1))
threading.Thread(target=work).start()
"""
    assert run_python(program) == "done"
