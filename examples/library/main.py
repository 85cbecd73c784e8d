"""Calls the example library from Python. Give it the path of libdemo.so."""

import sys
import timeit
from collections.abc import Callable

import numpy as np

import opsmith

demo = opsmith.load_library(sys.argv[1])


def show_results() -> None:
    gate = np.array([-1, 0, 1, 2], dtype=np.float32)
    up = np.array([1, 2, 3, 4], dtype=np.float32)
    print("swiglu:", demo.swiglu(gate, up).numpy())
    print("rms:", demo.rms(up).item())
    image = opsmith.tensor([[0.0, 0.0, 0.0], [0.0, 12.0, 0.0]])
    print("blur:", demo.blur(image, radius=1).numpy().tolist())


def show_autocast() -> None:
    x = opsmith.randn([8, 64])
    w1, w2 = opsmith.randn([256, 64]), opsmith.randn([64, 256])
    w1.mark_weight()
    w2.mark_weight()

    with opsmith.autocast(opsmith.bfloat16) as region:
        gate = demo.mlp(x, w1, w2)  # casts x and both weights
        up = demo.mlp(gate, w1, w2)  # finds the weights' casts in the cache
        mixed = demo.swiglu(up, x)
        size = demo.rms(gate, -1)

    print("\nUnder autocast to bfloat16:")
    print("  mlp(float32, float32, float32) gives", gate.dtype.name)
    print("  swiglu(bfloat16, float32) gives", mixed.dtype.name)
    print("  rms(bfloat16) gives", size.dtype.name)
    print("\nThe casts that it made:")
    print(region.report())


def microseconds(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=10, repeat=30)) / 10 * 1e6


def show_timing() -> None:
    gate, up = opsmith.randn([512, 1024]), opsmith.randn([512, 1024])
    fused = microseconds(lambda: demo.swiglu(gate, up))
    unfused = microseconds(lambda: gate * opsmith.sigmoid(gate) * up)
    print("\nswiglu on 512 x 1024 float32:")
    print(f"  three built-in ops  {unfused:6.0f} us")
    print(f"  its one entry       {fused:6.0f} us, {unfused / fused:.1f} times as fast")


if __name__ == "__main__":
    show_results()
    show_autocast()
    show_timing()
