"""The profiler's rows and trace, and what all observers do as context managers."""

import json
import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opsmith


def counts(profiler):
    return {row.name: row.calls for row in profiler.rows()}


def events_of(profiler):
    return [e for e in json.loads(profiler.chrome_trace())["traceEvents"] if e["ph"] == "X"]


def test_each_overload_form_and_backward_has_a_row(x, probe):
    loss = opsmith.sin(x.clone().requires_grad_())
    with opsmith.Profiler() as profiler:
        opsmith.add(x, x, out=opsmith.add(x, x)).add_(x)
        probe.accept(x)
        loss.backward(x)
    opsmith.exp(x)
    expected = {"add.Tensor": 2, "add_.Tensor": 1, "probe::accept": 1, "neg": 1, "sin backward": 1}
    assert counts(profiler).items() >= expected.items()
    assert "exp" not in counts(profiler)


def test_a_composite_s_total_is_its_own_time_and_that_of_its_parts(probe):
    large = opsmith.randn(1 << 20)
    with opsmith.Profiler() as profiler:
        probe.accept(large)
    rows = {row.name: row for row in profiler.rows()}
    whole, part = rows["probe::accept"], rows["neg"]
    assert whole.total_ns == whole.self_ns + part.total_ns
    assert part.self_ns == part.total_ns > 10_000  # 4 MiB at 400 GB/s
    assert whole.self_ns > 0


def test_the_table_shows_the_rows_by_falling_self_time(x):
    profiler = opsmith.Profiler()
    assert profiler.table() == "no calls"
    with profiler:
        opsmith.zeros(300).exp().exp()
    heading, *lines = (line.split() for line in profiler.table().splitlines())
    rows = profiler.rows()
    assert " ".join(heading) == "op calls self us self % total us"
    assert [row.self_ns for row in rows] == sorted((row.self_ns for row in rows), reverse=True)
    whole = sum(row.self_ns for row in rows)
    for (name, calls, own, share, total), row in zip(lines, rows, strict=True):
        assert (name, int(calls)) == (row.name, row.calls)
        assert (float(own), float(total)) == (row.self_ns / 1000, row.total_ns / 1000)
        assert float(share) == pytest.approx(100 * row.self_ns / whole, abs=0.0501)


def test_the_trace_nests_parts_and_gives_arguments_and_results(x, probe):
    with opsmith.Profiler() as profiler:
        probe.accept(x, window=3)
        opsmith.exp(x)
    whole, part, later = events_of(profiler)
    assert [whole["name"], part["name"], later["name"]] == ["probe::accept", "neg", "exp"]
    assert whole["ts"] < part["ts"] < part["ts"] + part["dur"] < whole["ts"] + whole["dur"]
    assert whole["ts"] + whole["dur"] < later["ts"]
    assert (whole["pid"], whole["tid"]) == (os.getpid(), threading.get_native_id())
    assert whole["args"] == {
        "self": "float32[2, 3]",
        "rate": "0.5",
        "window": "[3, 3]",
        "(results)": "float32[2, 3]",
    }


def test_a_failure_is_counted_and_its_text_stays_text(x):
    text = '"}], \\ \\u0041 \n\t\x01 é 世界 🙂'
    with opsmith.Profiler() as profiler, pytest.raises(ValueError, match="approximate") as raised:
        opsmith.gelu(x, approximate=text)
    (event,) = events_of(profiler)
    assert "世界" in event["args"]["approximate"]
    assert event["args"]["(error)"] == str(raised.value)
    assert profiler.rows()[0].failures == 1
    assert "gelu (1 failed)" in profiler.table()


def test_a_full_trace_counts_what_it_drops_and_the_table_goes_on(x):
    with opsmith.Profiler(max_events=2) as profiler:
        for _ in range(5):
            opsmith.neg(x)
    assert len(events_of(profiler)) == 2
    assert json.loads(profiler.chrome_trace())["otherData"] == {"dropped_calls": 3}
    assert counts(profiler) == {"neg": 5}


def test_threads_share_a_profiler_while_it_is_read():
    profiler, large, started = opsmith.Profiler(), opsmith.randn(1 << 15), threading.Barrier(3)

    def work():
        with profiler:
            started.wait()
            for _ in range(30):
                opsmith.exp(large)
                events_of(profiler)
        return threading.get_native_id()

    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(work) for _ in range(3)]
        opsmith.neg(large)
    assert counts(profiler) == {"exp": 90}
    assert {event["tid"] for event in events_of(profiler)} == {f.result() for f in futures}


def test_a_block_inside_its_own_observer_s_counts_nothing_twice(x):
    with opsmith.Profiler() as profiler:
        with profiler:
            opsmith.neg(x)
        opsmith.neg(x)
    assert counts(profiler) == {"neg": 2}
    with pytest.raises(RuntimeError, match="has not been entered"):
        profiler.__exit__(None, None, None)


def test_another_thread_may_close_a_generator_that_is_in_a_block(x):
    def steps():
        with opsmith.Profiler() as profiler:
            yield profiler

    generator = steps()
    profiler = next(generator)
    opsmith.neg(x)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(generator.close).result()
    opsmith.exp(x)
    assert counts(profiler) == {"neg": 1}


def test_the_interpreter_exits_with_blocks_open(run_python):
    program = """
import threading, opsmith
profiler = opsmith.Profiler().__enter__()
thread = threading.Thread(target=opsmith.CallGraph().__enter__)
thread.start(), thread.join()
opsmith.empty(1)
print(profiler.rows()[0].name)
"""
    assert run_python(program) == "empty"


@pytest.mark.parametrize("observer", [opsmith.Profiler, opsmith.CallGraph])
def test_an_observer_keeps_no_tensor_alive(observer):
    array = np.ones(3, np.float32)
    reference = weakref.ref(array)
    with observer():
        opsmith.neg(array)
        del array
        assert reference() is None


@pytest.mark.parametrize(
    ("observer", "option"),
    [
        (opsmith.Profiler, "max_events"),
        (opsmith.CallGraph, "depth"),
        (opsmith.CallGraph, "max_calls"),
    ],
)
def test_a_negative_limit_is_refused(observer, option):
    with pytest.raises(ValueError, match=f"{option} must not be negative, but is -1"):
        observer(**{option: -1})
