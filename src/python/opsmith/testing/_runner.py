"""Has workers run the checks, so that a kernel that crashes or hangs ends only one check."""

import json
import os
import select
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .. import _codegen
from .._codegen.entry import CHECKS
from ._recipes import source_of
from ._verdict import Verdict

SKIPPED = Verdict(gaps=["the entry skips it"])
# What the others would find after that is chance.
_BLOCKED = Verdict(gaps=["the memory check failed"])
_START_SECONDS = 120
_STDERR = 2

_PROGRAM = """\
import opsmith
from opsmith import testing

op = testing.load_op({schema}, {library}, {name})
{trial}"""


class UnusableError(Exception):
    """No check can run."""


@dataclass(frozen=True)
class Runner:
    schema: Path
    library: Path
    cuda: bool
    timeout: float  # in seconds, for one trial

    def run(self, ops: Sequence[_codegen.Op]) -> Iterator[tuple[str, dict[str, Verdict]]]:
        """Each op's name with the verdicts of its checks, as soon as these are in."""
        pending = deque(
            (op.signature.full_name, check)
            for op in ops
            for check in CHECKS
            if check not in op.entry.test.skip
        )
        with closing(self._verdicts(pending)) as found:
            for op in ops:
                verdicts: dict[str, Verdict] = {}
                for check in CHECKS:
                    verdicts[check] = SKIPPED if check in op.entry.test.skip else next(found)
                yield op.signature.full_name, verdicts

    def _verdicts(self, pending: deque[tuple[str, str]]) -> Generator[Verdict, None, None]:
        while pending:
            with closing(_Worker(self._job(pending))) as worker:
                verdict = Verdict()
                while pending and not verdict.failure:
                    name, check = pending.popleft()
                    verdict = worker.next_verdict(self.timeout)
                    if verdict.failure:
                        verdict = replace(verdict, program=self._program(name, worker.trial))
                    yield verdict
            while check == "memory" and pending and pending[0][0] == name:
                pending.popleft()
                yield _BLOCKED

    def _job(self, pending: deque[tuple[str, str]]) -> dict[str, Any]:
        paths = {"schema": str(self.schema), "library": str(self.library)}
        return paths | {"cuda": self.cuda, "checks": list(pending)}

    def _program(self, name: str, trial: str) -> str:
        schema, library = (source_of(str(path.absolute())) for path in (self.schema, self.library))
        return _PROGRAM.format(schema=schema, library=library, name=source_of(name), trial=trial)


class _Worker:
    def __init__(self, job: dict[str, Any]) -> None:
        self.trial = ""  # the last that it began
        self._has_started = False
        self._lines: deque[bytes] = deque()
        self._unfinished = b""
        self._channel, theirs = os.pipe()
        # -P keeps the user's own files from hiding modules, and what kernels print joins stderr.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}._worker"],
            stdin=subprocess.PIPE,
            stdout=_STDERR,
            pass_fds=[theirs],
        )
        os.close(theirs)
        assert self._process.stdin
        with self._process.stdin as stdin:
            stdin.write(json.dumps(job | {"channel": theirs}).encode())

    def next_verdict(self, timeout: float) -> Verdict:
        while True:
            match self._receive(timeout if self._has_started else _START_SECONDS):
                case {"trial": trial}:
                    self.trial, self._has_started = trial, True
                case {"verdict": fields}:
                    return Verdict(**fields)
                case {"unusable": problem}:
                    raise UnusableError(problem)
                case {"ended": how} if self._has_started:
                    return Verdict(failure=f"the call {how}")
                case message:
                    raise UnusableError(f"loading the library {message['ended']}")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._channel)

    def _receive(self, timeout: float) -> dict[str, Any]:
        while not self._lines:
            if not select.select([self._channel], [], [], timeout)[0]:
                return {"ended": f"took more than {timeout:g} s"}
            chunk = os.read(self._channel, 1 << 16)
            if not chunk:
                return {"ended": _describe_end(self._process.wait())}
            *whole, self._unfinished = (self._unfinished + chunk).split(b"\n")
            self._lines.extend(whole)
        message: dict[str, Any] = json.loads(self._lines.popleft())
        return message


def _describe_end(status: int) -> str:
    if status >= 0:
        return f"ended its process with status {status}"
    return f"crashed: {signal.strsignal(-status)}"
