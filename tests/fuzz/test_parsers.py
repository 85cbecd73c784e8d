"""A short seeded run of each fuzzer of the parsers."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

RUNS = 3000 if os.environ.get("OPSMITH_FULL_SWEEPS") else 200


@pytest.mark.skipif(platform.machine() != "x86_64", reason="atheris is only built for x86-64")
def test_any_input_gives_a_result_or_a_report(tmp_path):
    options = ["--runs", str(RUNS), "--samples", str(RUNS // 10), "--seed", "1"]
    done = subprocess.run(
        [sys.executable, "-m", "tests.fuzz.parsers", *options, "--folder", tmp_path],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "0"},
        capture_output=True,
        errors="replace",
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    counts = re.findall(r"^(\w+): (\d+) accepted, (\d+) refused", done.stdout, re.MULTILINE)
    assert [name for name, *_ in counts] == ["schema", "signature", "formula", "selection"]
    for name, accepted, refused in counts:
        # More than the seeds, or the mutations would never get past the parser.
        assert int(accepted) > RUNS // 10, name
        assert int(refused) > RUNS // 10, name
