"""Tests a library that has been built, and prints what was found."""

import hashlib
import os
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from .._codegen import Library, Op
from ..testing._runner import SKIPPED, Runner, UnusableError
from ..testing._verdict import Verdict
from .errors import CommandError, unknown_op


def default_output(schema: Path) -> Path:
    """The build outlives the run, since a failure's program loads it and the next run reuses it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "opsmith/test" / hashlib.sha256(bytes(schema.resolve())).hexdigest()[:12]


def choose_ops(library: Library, names: Sequence[str]) -> list[Op]:
    if library.is_builtin:
        raise CommandError.of("these are the built-in ops; opsmith test is for a library of yours")
    spellings = {op: (op.signature.name, op.signature.full_name) for op in library.ops}
    known = {spelling for both in spellings.values() for spelling in both}
    for name in names:
        if name not in known:
            raise unknown_op(name, known)
    return [op for op, both in spellings.items() if not names or {*both} & {*names}]


def run_and_report(runner: Runner, ops: Sequence[Op]) -> None:
    results = {}
    try:
        for name, verdicts in runner.run(ops):
            results[name] = verdicts
            _print_op(name, verdicts)
    except UnusableError as error:
        raise CommandError.of(str(error)) from None
    _print_gaps(results)

    listed = [verdict for verdicts in results.values() for verdict in verdicts.values()]
    outcomes = [*map(_outcome, listed)]
    counts = (
        f"{outcomes.count(each)} {each}" for each in ("passed", "failed", "partly run", "not run")
    )
    print(f"\n{len(ops)} op{'s' * (len(ops) != 1)}; checks: {', '.join(counts)}", flush=True)

    failed = [name for name, found in results.items() if any(v.failure for v in found.values())]
    untested = [name for name, found in results.items() if _is_untested([*found.values()])]
    problems = [f"{', '.join(failed)} failed"] if failed else []
    problems += [f"{', '.join(untested)} could not be tested"] if untested else []
    if problems:
        raise CommandError.of("; ".join(problems))


def _outcome(verdict: Verdict) -> str:
    if verdict.failure:
        return "failed"
    if verdict.gaps:
        return "partly run" if verdict.passes else "not run"
    return "passed" if verdict.passes else ""


def _is_untested(verdicts: list[Verdict]) -> bool:
    """Whether nothing ran, though the entry does not ask for that."""
    has_run = any(verdict.passes or verdict.failure for verdict in verdicts)
    return not has_run and any(verdict.gaps and verdict != SKIPPED for verdict in verdicts)


def _print_op(name: str, verdicts: dict[str, Verdict]) -> None:
    passed = [check for check, verdict in verdicts.items() if _outcome(verdict) == "passed"]
    print(f"{name}: passed {', '.join(passed) or 'nothing'}")
    for check, verdict in verdicts.items():
        if verdict.failure:
            print(f"{name}: FAILED {check}: {verdict.failure}\n")
            print(textwrap.indent(verdict.program, "    "), end="\n\n")
    print(end="", flush=True)


def _print_gaps(results: dict[str, dict[str, Verdict]]) -> None:
    """One line for each reason, with the checks and the ops that share it."""
    by_op: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for name, verdicts in results.items():
        for check, verdict in verdicts.items():
            for reason in verdict.gaps:
                by_op[_outcome(verdict), reason, name].append(check)
    lines: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for (outcome, reason, name), checks in by_op.items():
        lines[outcome, ", ".join(checks), reason].append(name)
    if lines:
        print()
    for (outcome, listed, reason), names in lines.items():
        print(f"{outcome}: {listed} of {', '.join(names)}: {reason}")
