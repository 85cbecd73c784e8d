"""Times opsmith beside its peers. A ratio is the peer's time over ours.

Exits with 1 if something of ours does not run or gives a wrong result, but not for a missed target.
"""

import argparse
import re
import signal
import sys
import time
from contextlib import closing
from pathlib import Path

from . import generation, library_build, project_build
from .commands import OUTPUT, ROOT, say
from .machine import describe_machine
from .measure import Session
from .report import amend_page, format_conditions, format_page, format_section, format_summary
from .results import Run, Section, load_runs
from .suite import Plan
from .suites import SUITES
from .workload import AUTOCAST, BYTES, FLOAT32, HALVES, BenchmarkError, Library

_TITLES = {name: suite.title for name, suite in SUITES.items()} | {
    "library": library_build.TITLE,
    "generation": generation.TITLE,
    "project": project_build.TITLE,
}
_PEERS = {
    "torch": (Library.TORCH, Library.LIBTORCH, Library.CUSTOM_OP),
    "compile": (Library.TORCH_COMPILE,),
    "onnx": (Library.ONNX_RUNTIME,),
    "numpy": (Library.NUMPY,),
    "parts": (Library.OWN_PARTS,),
    "none": (),
}


def main() -> int:
    args = _parse()
    try:
        run = _show_saved(args) if args.load else _measure(args)
        _show(format_summary(run, markdown=args.markdown))
        if args.amend:
            _amend_docs(run, args.amend)
        if args.docs:
            _write_docs(run, args.docs)
    except BenchmarkError as error:
        print(f"tools/bench/run: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tools/bench/run",
        description=__doc__,
        epilog="suites:" + "".join(f"\n  {name:11}{title}" for name, title in _TITLES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", metavar="SUITE", nargs="*", help="by default, all but project")
    add("--build", action="store_true", help="add project, which takes minutes")
    add("--quick", action="store_true", help="only check that some rows of each kind run and agree")

    add = parser.add_argument_group("filters; repeat one to choose several").add_argument
    add("-k", "--rows", metavar="REGEX", action="append", type=_pattern, help="of a row's label")
    add("--dtype", action="append", choices=(*FLOAT32, *HALVES, BYTES, AUTOCAST))
    add("--threads", metavar="N", action="append", type=_count, help="by default, 1 and all")
    add("--peer", action="append", choices=_PEERS)
    add("--rounds", metavar="N", type=_count, help=f"of turns; by default, {Plan.rounds}")

    add = parser.add_argument_group("output").add_argument
    add("--markdown", action="store_true", help="print Markdown tables")
    saved = OUTPUT / "results.json"
    add("--save", metavar="FILE", type=Path, default=saved, help="not build/bench/results.json")
    add("--load", metavar="FILE", action="append", type=Path, help="show saved runs; time nothing")
    add(
        "--docs",
        metavar="DIR",
        nargs="?",
        type=Path,
        const=ROOT / "docs",
        help="write the results in performance.md and .svg, by default in docs/",
    )
    add(
        "--amend",
        metavar="FILE",
        nargs="?",
        type=Path,
        const=ROOT / "docs/performance.md",
        help="write only these suites' tables in a page, by default in docs/performance.md",
    )
    return parser


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}' is no regular expression: {error}") from None


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive number, but got '{text}'")
    return int(text)


def _parse() -> argparse.Namespace:
    parser = _parser()
    args = parser.parse_intermixed_args()
    for name in args.suites:
        if name not in _TITLES:
            parser.error(f"unknown suite '{name}'; the suites are {', '.join(_TITLES)}")
    args.plan = _plan(args)
    if args.load:
        if args.plan != Plan() or args.build:
            parser.error("--load times nothing, so it takes only suites and options for output")
        return args

    is_filtered = args.rows or args.dtype
    chosen = args.suites or [*SUITES, *([] if is_filtered else ["library", "generation"])]
    chosen = dict.fromkeys([*chosen, "project"] if args.build else chosen)
    args.suites = [
        name for name in chosen if name not in SUITES or args.plan.workloads(SUITES[name])
    ]
    if not args.suites:
        parser.error("no row passes the filters")
    if args.quick and "project" in args.suites:
        parser.error("--quick cannot build the project, which takes minutes")
    return args


def _plan(args: argparse.Namespace) -> Plan:
    peers = [library for name in args.peer or () for library in _PEERS[name]]
    return Plan(
        quick=args.quick,
        rounds=args.rounds or (1 if args.quick else Plan.rounds),
        rows="|".join(args.rows or ()),
        precisions=tuple(args.dtype or ()),
        threads=tuple(args.threads or ()),
        peers=tuple(peers) if args.peer else Plan.peers,
    )


def _measure(args: argparse.Namespace) -> Run:
    run = Run(describe_machine())
    if args.quick:
        run.conditions.append("A quick run only checks results. Its times are too short to trust.")
    if args.rows or args.dtype:
        run.conditions.append("Filters left rows out, so the verdicts cover only those shown.")
    _show(format_conditions(run, markdown=args.markdown))
    failures = []
    with closing(Session(args.plan)) as session:
        for name in args.suites:
            say(f"Measuring the suite {name}")
            start = time.perf_counter()
            try:
                run.sections[name] = _measure_suite(name, session, args.plan)
            except BenchmarkError as error:  # the other suites' minutes are still worth having
                say(f"It failed: {error}")
                failures.append(str(error))
                continue
            say(f"It took {time.perf_counter() - start:.0f} s")
            run.save(args.save)
            _show(format_section(run.sections[name], markdown=args.markdown))
    if failures:
        raise BenchmarkError("\n".join(failures))
    return run


def _measure_suite(name: str, session: Session, plan: Plan) -> Section:
    if name == "project":
        return Section(project_build.TITLE, figures=project_build.measure_project_build())
    if name == "generation":
        return generation.measure_generation(plan)
    if name == "library":
        return library_build.measure_library_build(plan)
    return session.measure(SUITES[name])


def _show_saved(args: argparse.Namespace) -> Run:
    run = load_runs(args.load)
    names = args.suites or _TITLES
    run.sections = {name: run.sections[name] for name in names if name in run.sections}
    _show(format_conditions(run, markdown=args.markdown))
    for section in run.sections.values():
        _show(format_section(section, markdown=args.markdown))
    return run


def _write_docs(run: Run, folder: Path) -> None:
    from .chart import draw_chart  # matplotlib takes a second to import

    folder.mkdir(parents=True, exist_ok=True)
    page = folder / "performance.md"
    old_page = page.read_text(encoding="utf-8") if page.is_file() else ""
    page.write_text(format_page(run, "performance.svg", old_page), encoding="utf-8")
    draw_chart(run, folder / "performance.svg")
    say(f"Wrote performance.md and performance.svg in {folder}")


def _amend_docs(run: Run, page: Path) -> None:
    if not page.is_file():
        raise BenchmarkError(f"there is no page {page} to amend")
    page.write_text(amend_page(run, page.read_text(encoding="utf-8")), encoding="utf-8")
    say(f"Amended {page}")


def _show(text: str) -> None:
    print(text, end="\n\n", flush=True)


if __name__ == "__main__":
    sys.exit(main())
