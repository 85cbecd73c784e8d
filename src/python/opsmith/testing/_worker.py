"""The process in which ops run. It names each trial before it starts, in case that is its last.

Its job comes as JSON on stdin. It ends after a failure, which may have spoiled its memory.
"""

import json
import os
import resource
import signal
import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import NoReturn

from .. import cuda
from ._agreement import lacks_kernel
from ._call import Op, load_ops
from ._errors import OP_ERRORS, CheckError, InapplicableError, NotRunError
from ._plan import Plan, Trial
from ._verdict import Verdict


def judge(op: Op, plan: Plan, check: str, announce: Callable[[Trial], None]) -> Verdict:
    passes, gaps, needless = 0, [], []
    try:
        for trial in plan.trials(check):
            announce(trial)
            try:
                _run(trial, op)
            except InapplicableError as reason:
                needless.append(str(reason))
            except NotRunError as reason:
                gaps.append(str(reason))
            else:
                passes += 1
    except NotRunError as reason:
        gaps.append(str(reason))
    except CheckError as failure:
        return Verdict(failure=str(failure))
    return Verdict(passes, gaps=list(dict.fromkeys(gaps if passes or gaps else needless[:1])))


def _run(trial: Trial, op: Op) -> None:
    try:
        trial.run(op)
    except OP_ERRORS as error:
        if lacks_kernel(error):
            raise NotRunError(str(error)) from None
        raise CheckError(f"{type(error).__name__}: {error}") from None


def _why_no_cuda(*, is_wanted: bool) -> str:
    if not is_wanted:
        return "it needs --cuda"
    return "" if cuda.is_available() else "there is no GPU that cuda can use"


def main() -> NoReturn:
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)  # it ends quietly with the process that reports
    job = json.load(sys.stdin)
    channel = os.fdopen(job["channel"], "w", buffering=1)
    # A crash is a finding here, and a library may have many.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def send(**message: object) -> None:
        channel.write(json.dumps(message) + "\n")

    def announce(trial: Trial) -> None:
        send(trial=trial.source())

    try:
        ops = load_ops(job["schema"], job["library"])
    except OP_ERRORS as error:
        send(unusable=str(error))
        os._exit(1)
    no_cuda = _why_no_cuda(is_wanted=job["cuda"])
    plans: dict[str, Plan] = {}
    send(trial="")
    for name, check in job["checks"]:
        if name not in plans:
            plans = {name: Plan(ops[name], no_cuda, announce)}
        verdict = judge(ops[name], plans[name], check, announce)
        send(verdict=asdict(verdict))
        if verdict.failure:
            break
    os._exit(0)


if __name__ == "__main__":
    main()
