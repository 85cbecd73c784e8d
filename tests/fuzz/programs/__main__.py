"""Builds libraries of random ops, and compares them with NumPy. Exits with 1 on a finding."""

import argparse
import multiprocessing
import random
import shutil
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .rounds import compile_round, run_round

_FINDINGS = Path(__file__).parents[3] / "build-fuzz/programs"
_ROUNDS = ((run_round, 36), (compile_round, 400))  # for even and for odd seeds, with their sizes


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz.programs", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="start no round after so many")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="of the first")
    args = parser.parse_args()

    tally, seed, end = Counter(), args.seed, time.monotonic() + args.seconds
    while seed == args.seed or time.monotonic() < end:
        play, size = _ROUNDS[seed % len(_ROUNDS)]
        folder = _FINDINGS / str(seed)
        # A process of its own survives a crash, and can load a namespace that came up before.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            try:
                tally += process.submit(play, seed, folder, size).result()
            except Exception as error:
                # Anything but a verdict comes with the other process's traceback.
                is_verdict = isinstance(error, AssertionError)
                print(error if is_verdict else error.__cause__ or repr(error), file=sys.stderr)
                print(f"The library is in {folder}. To repeat this:", file=sys.stderr)
                print(f"  {parser.prog} --seconds 0 --seed {seed}", file=sys.stderr)
                return 1
        shutil.rmtree(folder)
        seed += 1
    counts = ", ".join(f"{count} {what}" for what, count in sorted(tally.items()))
    print(f"programs: no finding in seeds {args.seed} to {seed - 1}: {counts}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
