"""The example in examples/pytorch."""

import re
import subprocess
import sys

from .libraries import ROOT


def test_two_processes_end_with_the_weights_of_one_on_the_whole_batch(built):
    command = [sys.executable, ROOT / "examples/pytorch/train.py", "build/gated/libgated.so"]
    printed = subprocess.run(
        command, cwd=built, stdout=subprocess.PIPE, text=True, timeout=300, check=True
    ).stdout
    first, last = map(float, re.search(r"from (\S+) to (\S+)", printed).groups())
    assert last < first / 4
    gaps = [float(gap) for gap in re.findall(r"differ by at most (\S+)", printed)]
    assert len(gaps) == 2
    assert max(gaps) < 1e-5  # float32 sums in another order
