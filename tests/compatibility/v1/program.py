import pickle
import sys
from pathlib import Path

import numpy

import opsmith


def show(label, tensor):
    print(f"{label}: {tensor.dtype.name} {tensor.tolist()}")


first = opsmith.load_library(sys.argv[1])
opsmith.set_num_threads(1)
opsmith.manual_seed(0)
array = numpy.array([-2, 1, 4, 3], numpy.float32)
x = opsmith.from_dlpack(array)
matrix = x.view(2, 2)

show("operators", abs(-(2 * x[::-1] + 1)) // 2)
show("product", matrix @ matrix)
show("keywords", opsmith.addmm(matrix, matrix, matrix, beta=0, out=opsmith.empty(2, 2)))
show("input for self", opsmith.sum(input=matrix, dim=0, keepdim=True))
show("by name", matrix.rename("N", "C").sum("C"))
show("gate", first.gate(array, x, slope=0.25))
show("spread", first.spread(x[None], 3, stride=1))

weight = opsmith.tensor(array.reshape(2, 2)).mark_weight()
with opsmith.autocast(opsmith.bfloat16, overrides={"first::gate": "fp16"}) as region:
    for _ in range(2):
        best, _ = first.scores(matrix, weight, 1.0)
    show("scores", best)
    show("overridden", first.gate(x, x))
    show("energy", first.energy(best))
    print("cached casts:", region.report().cached)

leaf = opsmith.tensor([1.0, 2.0], requires_grad=True)
optimizer, scaler = opsmith.optim.SGD([leaf], lr=0.25), opsmith.GradScaler(init_scale=4.0)
scaler.scale(first.energy(leaf)).backward()
scaler.step(optimizer)
scaler.update()
show("trained", leaf)
print("state:", scaler.state_dict())

with opsmith.observe() as calls, opsmith.no_grad():
    first.shift(x)
print("observed:", [(call.schema.name, call.schema.autocast, call.depth) for call in calls])

stored = pickle.loads(Path(__file__).with_name("tensor.pickle").read_bytes())
show("stored", stored)
print("stored:", stored.names, stored.requires_grad)

for label, call in {"value": lambda: first.snap(x, 0), "type": lambda: first.snap("x")}.items():
    try:
        call()
    except (ValueError, TypeError) as error:
        print(f"a wrong {label}: {type(error).__name__}")
