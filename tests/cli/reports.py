"""Reads what `opsmith test` printed."""

import re
import subprocess
import sys
import textwrap
from typing import NamedTuple


class Failure(NamedTuple):
    message: str
    program: str


def passed(report, op):
    return set(re.search(rf"^{op}: passed (.*)", report, re.MULTILINE)[1].split(", "))


def failures(report, op):
    """By check."""
    pattern = rf"^{op}: FAILED (\w+): (.*)\n\n((?:    .*\n|\n)+)"
    return {
        check: Failure(message, textwrap.dedent(program))
        for check, message, program in re.findall(pattern, report, re.MULTILINE)
    }


def gaps(report, op):
    """The reason for each check that did not run in full."""
    lines = re.findall(r"^(?:not|partly) run: (.*?) of (.*?): (.*)", report, re.MULTILINE)
    return {
        check: reason
        for checks, ops, reason in lines
        if op in ops.split(", ")
        for check in checks.split(", ")
    }


def repeat(failure, folder, **options):
    """Runs a failure's program, away from the folder in which it was found."""
    command = [sys.executable, "-c", failure.program]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=False, **options
    )
