"""Capturing ops in graphs. That every op can be shows that none waits or goes through the CPU."""

import contextlib
import ctypes
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import opsmith
from opsmith import cuda

from ..ops.support.cases import CASES
from ..ops.support.exchange import tensors_in, to_torch
from ..ops.support.schema import SHAPED_BY_DATA

with_cache = pytest.mark.usefixtures("cached")


def settled(value, size=4):
    return opsmith.tensor([value] * size, device="cuda")


def twice(x):
    """It has a temporary, which dies during the capture."""
    return opsmith.cat([x.clone(), x])


@pytest.mark.parametrize("overload", CASES)
def test_every_op_replays_to_the_result_of_a_plain_call(overload):
    for case in CASES[overload]:
        values, graph = case.make(case.usual_dtype), cuda.Graph()
        plain, captured = case.place(values, "cuda"), case.place(values, "cuda")
        if "batch_sizes" in values:  # which the host reads
            captured["batch_sizes"] = captured["batch_sizes"].to("cpu")
        if overload in SHAPED_BY_DATA or overload == "ctc_loss.IntList":  # it uploads its lists
            with pytest.raises(RuntimeError, match=f"^{case.name}: .*a graph is being captured$"):
                graph.capture(case.run, captured)
            continue
        got = graph.capture(case.run, captured)
        graph.replay()
        expected = case.run(plain)
        if case.is_uninitialized:
            got = expected = []
        got, expected = (
            to_torch(tensors_in(each)) for each in ([got, captured], [expected, plain])
        )
        torch.testing.assert_close(got, expected, rtol=0, atol=0, equal_nan=True, msg=str(case))


@with_cache
def test_a_capture_runs_nothing_and_each_replay_reads_the_inputs_anew():
    x, written, graph = settled(1), settled(0), cuda.Graph()
    y = graph.capture(lambda: twice(written.copy_(x)))
    assert written.tolist() == [0] * 4
    for value in (2, 3):
        with cuda.stream(cuda.Stream()):
            x.fill_(value)
            graph.replay()
            assert y.tolist() == [value] * 8


@pytest.mark.parametrize("no_cache", ["0", "1"])
@with_cache
def test_a_graph_keeps_the_memory_that_its_kernels_use(no_cache, monkeypatch):
    monkeypatch.setenv("OPSMITH_CUDA_NO_CACHE", no_cache)
    cuda.empty_cache()
    reserved, graph = cuda.memory_reserved(), cuda.Graph()
    y = graph.capture(twice, settled(1))
    cuda.empty_cache()
    others = [settled(2) for _ in range(4)]
    graph.replay()
    del graph
    others += [settled(2) for _ in range(4)]
    assert y.tolist() == [1] * 8
    assert opsmith.cat(others).tolist() == [2] * 32

    del y, others
    deadline = time.monotonic() + 5  # CUDA tells of a graph's end from a thread of its own
    while cuda.memory_reserved() != reserved and time.monotonic() < deadline:
        cuda.empty_cache()
    assert cuda.memory_reserved() == reserved


@with_cache
def test_inputs_outlive_a_replay_on_another_stream():
    graph, side = cuda.Graph(), cuda.Stream()
    y = graph.capture(twice, settled(1))
    with cuda.stream(side):
        graph.replay()
    del graph
    assert settled(2).tolist() == [2] * 4
    side.synchronize()
    assert y.tolist() == [1] * 8


@with_cache
def test_a_capture_reuses_its_own_memory():
    reserved, graph = cuda.memory_reserved(), cuda.Graph()
    graph.capture(lambda: [len(opsmith.empty([2**23], device="cuda")) for _ in range(10)])
    assert cuda.memory_reserved() == reserved + 2**25 + 2**21  # and one segment for small blocks


def test_other_threads_go_on_during_a_capture():
    def elsewhere():
        cuda.empty_cache()
        return twice(settled(2)).tolist()

    with ThreadPoolExecutor(1) as pool:
        assert cuda.Graph().capture(lambda: pool.submit(elsewhere).result()) == [2] * 8


@pytest.mark.parametrize(
    "action",
    [
        lambda x, _: x.tolist(),
        lambda x, _: x.copy_(opsmith.ones([4])),
        lambda *_: cuda.synchronize(),
        lambda *_: cuda.current_stream().synchronize(),
        lambda *_: cuda.Graph().capture(list),
        lambda _, graph: graph.replay(),
    ],
)
def test_what_cannot_be_captured_is_refused_and_changes_nothing(action):
    x, graph = settled(1), cuda.Graph()
    y = graph.capture(twice, x)
    with pytest.raises(RuntimeError, match=r"cannot .* while a graph is being captured$"):
        graph.capture(action, x, graph)
    assert cuda.current_stream().cuda_stream == 0
    graph.replay()
    assert y.tolist() == [1] * 8


def test_an_empty_graph_refuses_to_replay():
    with pytest.raises(RuntimeError, match=r"^replay: the graph has captured nothing$"):
        cuda.Graph().replay()


def test_a_replay_reports_its_fault():
    index, graph = settled(9, 1), cuda.Graph()
    y = graph.capture(opsmith.index_select, settled(5), 0, index)
    graph.replay()
    with pytest.raises(IndexError, match=r"^index_select: "):
        y.tolist()
    index.fill_(0)
    graph.replay()
    assert y.tolist() == [5]


def test_a_fault_in_one_thread_does_not_spoil_the_capture_of_another():
    faulty = cuda.Graph()
    y = faulty.capture(opsmith.index_select, settled(5), 0, settled(9, 1))
    faulty.replay()
    with ThreadPoolExecutor(1) as pool:
        error = cuda.Graph().capture(lambda: pool.submit(y.tolist).exception())
    assert "a kernel met a bad element" in str(error)
    with pytest.raises(IndexError, match=r"^index_select: "):
        y.tolist()


def draw_in_every_way(x):
    x.clone()  # a later allocation gets this memory, which each replay overwrites
    return [
        opsmith.rand([9], device="cuda"),
        opsmith.randn([9], device="cuda"),
        opsmith.randint(0, 1000, [9], device="cuda"),
        opsmith.dropout(x, 0.5, True),
        opsmith.scaled_dot_product_attention(x, x, x, dropout_p=0.5),
        opsmith.scaled_dot_product_attention(x[:, :, :1], x, x, dropout_p=0.5),
    ]


@with_cache
def test_replays_draw_the_numbers_that_plain_calls_would():
    x, graph = opsmith.randn([1, 2, 10, 4], device="cuda"), cuda.Graph()
    opsmith.manual_seed(1)
    drawn = graph.capture(draw_in_every_way, x)

    def replay():
        graph.replay()
        return drawn

    def successive(draw):
        rounds = [[each.tolist() for each in draw()] for _ in range(2)]
        rounds.append(opsmith.rand([3]).tolist())
        opsmith.manual_seed(2)
        return [*rounds, [each.tolist() for each in draw()]]

    replayed = successive(replay)
    opsmith.manual_seed(1)
    assert replayed == successive(lambda: draw_in_every_way(x))


@with_cache
def test_replays_on_two_streams_each_get_their_own_numbers():
    total, graph = settled(0.0), cuda.Graph()
    graph.capture(lambda: total.add_(opsmith.rand([4], device="cuda")))
    opsmith.manual_seed(1)
    with cuda.stream(cuda.Stream()):
        graph.replay()
    graph.replay()
    opsmith.manual_seed(1)
    assert total.tolist() == (opsmith.rand([4]) + opsmith.rand([4])).tolist()


@contextlib.contextmanager
def foreign_capture(cudart):
    """Gives the stream that is being captured, in the strictest mode. Fails if that is spoilt."""
    stream, graph = ctypes.c_void_p(), ctypes.c_void_p()
    cudart("cudaStreamCreateWithFlags", ctypes.byref(stream), 1)
    cudart("cudaStreamBeginCapture", stream, 0)
    try:
        yield cuda.Stream(handle=stream.value)
    finally:
        cudart("cudaStreamEndCapture", stream, ctypes.byref(graph))
        cudart("cudaGraphDestroy", graph)


@pytest.mark.shim_only
def test_another_librarys_capture_refuses_random_numbers(cudart):
    with (
        foreign_capture(cudart) as stream,
        cuda.stream(stream),
        pytest.raises(RuntimeError, match=r"^rand: cannot draw .* another library's graph"),
    ):
        opsmith.rand([4], device="cuda")


@pytest.mark.shim_only
@with_cache
def test_work_beside_another_librarys_capture_does_not_spoil_it(cudart):
    graph = cuda.Graph()
    graph.capture(twice, settled(1))
    with foreign_capture(cudart):
        del graph
        assert twice(settled(2)).tolist() == [2] * 8


def test_autocast_never_gives_a_graph_a_stale_cast_nor_takes_one_from_it():
    weight, x = (opsmith.tensor([[value]], device="cuda") for value in (2.0, 3.0))
    product, update = cuda.Graph(), cuda.Graph()
    weight.mark_weight()
    with opsmith.autocast(opsmith.float16):
        made = update.capture(lambda: weight.fill_(4).clone()).mark_weight()
        y = product.capture(opsmith.mm, x, weight)
        assert opsmith.mm(x, weight).item() == 6
        opsmith.mm(x, made)
        update.replay()
        product.replay()
        assert [y.item(), opsmith.mm(x, weight).item(), opsmith.mm(x, made).item()] == [12] * 3


@pytest.mark.shim_only
@pytest.mark.parametrize("no_cache", ["0", "1"])
@with_cache
def test_another_librarys_capture_is_not_spoilt_and_keeps_its_memory(no_cache, monkeypatch, cudart):
    monkeypatch.setenv("OPSMITH_CUDA_NO_CACHE", no_cache)
    cuda.empty_cache()
    stream, graph, executable = (ctypes.c_void_p() for _ in range(3))
    cudart("cudaStreamCreateWithFlags", ctypes.byref(stream), 1)
    with cuda.stream(cuda.Stream(handle=stream.value)):
        x, shared = settled(1), settled(0)
        cuda.record_stream(shared, cuda.Stream())
        del shared
        cudart("cudaStreamBeginCapture", stream, 0)  # the strictest mode
        y = twice(x)
        del x
        cuda.empty_cache()
        cudart("cudaStreamEndCapture", stream, ctypes.byref(graph))
        cudart("cudaGraphInstantiate", ctypes.byref(executable), graph, ctypes.c_uint64(0))
        cudart("cudaGraphDestroy", graph)

        cuda.empty_cache()
        others = [settled(2) for _ in range(4)]
        cudart("cudaGraphLaunch", executable, stream)
        assert y.tolist() == [1] * 8
        assert opsmith.cat(others).tolist() == [2] * 16
        cudart("cudaGraphExecDestroy", executable)
