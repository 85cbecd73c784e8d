"""The call graph, as Graphviz reads and draws it."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import opsmith

pytestmark = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


def render(graph, kind):
    done = subprocess.run(
        ["dot", f"-T{kind}"], input=graph.dot().encode(), capture_output=True, check=False
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def lines_of(item):
    return [step["text"] for step in item.get("_ldraw_", []) if step["op"] == "T"]


class Picture:
    """The drawn text of each node, and edges between the first lines of those."""

    def __init__(self, graph):
        drawn = json.loads(render(graph, "json"))
        objects = drawn.get("objects", [])
        titles = [lines_of(item)[0] for item in objects]
        frames = drawn["_subgraph_cnt"]
        self.caption = lines_of(drawn)
        self.nodes = [lines_of(item) for item in objects[frames:]]
        self.frames = {
            lines_of(item)[0]: {titles[i] for i in item["nodes"]} for item in objects[:frames]
        }
        self.edges = sorted(
            (
                titles[e["tail"]],
                titles[e["head"]],
                *lines_of(e)[:1],
                *filter(None, [e.get("style")]),
            )
            for e in drawn.get("edges", [])
        )


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_nodes_give_options_casts_and_results_and_edges_follow_the_data(x, device):
    x, weight = x.to(device), opsmith.randn(4, 3, device=device).mark_weight()
    with opsmith.autocast(opsmith.bfloat16):
        opsmith.linear(x, weight)
        with opsmith.CallGraph() as graph:
            opsmith.linear(x, weight).softmax(1)
    picture, on = Picture(graph), " on meta" * (device == "meta")
    assert picture.nodes == [
        [
            "linear",
            "input: float32 to bfloat16, copied",
            "weight: float32 to bfloat16, cached",
            f"→ bfloat16[2, 4]{on}",
        ],
        [f"float32[2, 3]{on}"],
        [f"float32[4, 3]{on}"],
        ["softmax.int", "dim = 1", "self: bfloat16 to float32, folded", f"→ float32[2, 4]{on}"],
    ]
    assert picture.edges == [
        (f"float32[2, 3]{on}", "linear", "input"),
        (f"float32[4, 3]{on}", "linear", "weight"),
        ("linear", "softmax.int", "self"),
    ]


def test_a_new_tensor_at_a_freed_one_s_address_is_not_taken_for_it(x):
    graph = opsmith.CallGraph()
    with graph:
        opsmith.neg(x)
    stranger = opsmith.empty(2, 3)
    with graph:
        opsmith.exp(stranger)
    assert Picture(graph).edges == [
        ("float32[2, 3]", "exp", "self"),
        ("float32[2, 3]", "neg", "self"),
    ]


def test_writes_reach_later_readers_of_the_same_elements(x):
    with opsmith.CallGraph() as graph:
        y = x.neg()
        first, second = y.select(0, 0), y.slice(0, 1, 2)
        first.exp_()
        first.sin(), second.cos(), y.tanh()
    assert [edge for edge in Picture(graph).edges if edge[1] in ("sin", "cos", "tanh")] == [
        ("exp_", "sin", "self"),
        ("exp_", "tanh", "self", "dashed"),
        ("neg", "tanh", "self"),
        ("slice.Tensor", "cos", "self"),
    ]


def test_depth_draws_the_parts_of_a_call_in_its_frame(x, probe):
    with opsmith.CallGraph() as shallow, opsmith.CallGraph(depth=1) as deep:
        probe.accept(x.rename("N", None), rate=2)
    assert Picture(shallow).nodes == [
        ["probe::accept", "rate = 2.0", "→ float32[N: 2, 3]"],
        ["float32[N: 2, 3]"],
    ]
    assert Picture(deep).frames == {"probe::accept": {"probe::accept", "neg"}}
    assert ("neg", "probe::accept", "dotted") in Picture(deep).edges


def test_backward_reads_gradients_and_only_what_was_saved(x):
    leaf = x.clone().requires_grad_()
    with opsmith.CallGraph() as graph:
        leaf.neg().sin().backward(x.exp())
    edges = [edge for edge in Picture(graph).edges if edge[1].endswith("backward")]
    assert edges == [
        ("exp", "sin backward", "grad"),
        ("neg", "sin backward", "self"),
        ("sin backward", "neg backward", "grad"),
    ]


@pytest.mark.parametrize(
    "text", ['"] n9 [label="', "\\N \\l \\", "<b>&amp;</b> {a|b}", "é 世界 🙂", "\x01\n\uffff"]
)
def test_a_user_s_text_stays_text(x, text):
    with opsmith.CallGraph() as graph, pytest.raises(ValueError, match="approximate") as raised:
        opsmith.gelu(x, approximate=text)
    svg = ElementTree.fromstring(render(graph, "svg"))
    drawn = [item.text for item in svg.iterfind(".//{*}text")]
    spelled = {1: "\\x01", 10: "\\x0a", 0xFFFF: "\\xef\\xbf\\xbf"}
    assert f"error: {raised.value}".translate(spelled) in drawn
    assert len(Picture(graph).nodes) == 2


def test_long_text_and_many_calls_are_cut_short(x):
    with opsmith.CallGraph(max_calls=1) as graph:
        with pytest.raises(ValueError, match="approximate"):
            opsmith.gelu(x, approximate="世" * 20_000)
        x.neg().neg()
    picture = Picture(graph)
    assert [line.endswith("世...") for line in picture.nodes[0]] == [False, True, True]
    assert picture.caption == ["later calls that are not drawn: 2"]
