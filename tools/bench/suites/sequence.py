"""Recurrent layers and ctc_loss."""

from string import ascii_lowercase

from ..results import OWN_FLOAT32, Target
from ..suite import Suite
from ..workload import FLOAT32, HALVES, Input, Library, Workload

_GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1}


def recurrent(
    name: str, steps: int, batch: int, inputs: int, units: int, *, directions: int = 1
) -> Workload:
    terms, bounds = _GATES[name] * units, (-(units**-0.5), units**-0.5)  # as torch.nn starts them
    shapes = [(terms, inputs), (terms, units), (terms,), (terms,)] * directions
    tensors = (
        Input((steps, batch, inputs)),
        Input((directions, batch, units), (-1, 1)),
        *(Input(shape, bounds) for shape in shapes),
    )
    hx = "[b, b]" if name == "lstm" else "b"
    params = ", ".join(ascii_lowercase[2 : len(tensors)])
    return Workload(
        f"{name} {steps}x{batch}x{inputs} to {units}" + ", both directions" * (directions == 2),
        f"{name}(a, {hx}, [{params}], True, 1, 0.0, False, {directions == 2}, False)[0]",
        tensors,
        flops=2 * directions * steps * batch * terms * (inputs + units),
    )


def ctc_loss(frames: int, batch: int, classes: int, labels: int) -> Workload:
    targets = f"arange({batch * labels}) % {classes - 1} + 1"
    return Workload(
        f"ctc_loss {frames}x{batch}x{classes}, {labels} labels",
        f"ctc_loss(a, {targets}, [{frames}] * {batch}, [{labels}] * {batch}, 0, 1)",
        (Input((frames, batch, classes), (-8, -1)),),
    )


SUITE = Suite(
    "Recurrent layers and CTC",
    [
        *(
            row
            for name in ("lstm", "gru")
            for row in (
                recurrent(name, 1, 1, 256, 256),
                recurrent(name, 100, 1, 64, 64),
                recurrent(name, 100, 1, 256, 256),
                recurrent(name, 100, 4, 256, 256),
                *recurrent(name, 50, 16, 256, 256).in_every_dtype(),
                recurrent(name, 25, 64, 512, 512),
                recurrent(name, 37, 13, 83, 203, directions=2),
            )
        ),
        recurrent("rnn_tanh", 50, 16, 256, 256),
        ctc_loss(200, 16, 32, 40),
    ],
    (
        Target("lstm, float32", 1, FLOAT32, "lstm"),
        Target("gru, float32", 1, FLOAT32, "gru"),
        Target("recurrent layers and CTC, float32", 0.9, FLOAT32, statistic="worst row"),
        Target("recurrent layers, 16-bit", 0.9, HALVES, peer=OWN_FLOAT32),
    ),
    peers=(Library.TORCH,),
    legend="A row gives steps x batch x inputs, and then the units of its one layer.",
)
