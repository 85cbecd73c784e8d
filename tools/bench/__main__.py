"""Times opsmith beside its peers. A ratio is the peer's time over ours.

Exits with 1 if something of ours does not run or results disagree, but not for a missed target.
"""

import argparse
import signal
import sys
from collections.abc import Iterator
from contextlib import closing

from .commands import say
from .library_build import measure_library_build
from .machine import describe_machine
from .measure import FULL, QUICK, Session
from .model import BenchmarkError
from .project_build import measure_project_build
from .report import format_comparisons, format_figures
from .suites import SUITES
from .workers import Workers

_TITLES = {name: suite.title for name, suite in SUITES.items()} | {
    "library": "Building a one-op library from cold",
    "project": "Building opsmith itself",
}


def main() -> int:
    args = _parse()
    try:
        for section in _sections(args):
            print(section, end="\n\n", flush=True)
    except BenchmarkError as error:
        print(f"tools/bench/run: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/bench/run",
        description=__doc__,
        epilog="suites:" + "".join(f"\n  {name:9}{title}" for name, title in _TITLES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", metavar="SUITE", nargs="*", help="by default, all but project")
    parser.add_argument("--build", action="store_true", help="add project, which takes minutes")
    parser.add_argument("--markdown", action="store_true", help="print Markdown tables")
    parser.add_argument(
        "--quick", action="store_true", help="only check that our side runs and results agree"
    )
    args = parser.parse_intermixed_args()
    for name in args.suites:
        if name not in _TITLES:
            parser.error(f"unknown suite '{name}'; the suites are {', '.join(_TITLES)}")
    chosen = args.suites or [name for name in _TITLES if name != "project"]
    args.suites = list(dict.fromkeys([*chosen, "project"] if args.build else chosen))
    if args.quick and "project" in args.suites:
        parser.error("--quick cannot build the project, which takes minutes")
    return args


def _sections(args: argparse.Namespace) -> Iterator[str]:
    effort = QUICK if args.quick else FULL
    yield "\n".join(f"- {line}" if args.markdown else line for line in describe_machine())
    if args.quick:
        yield "A quick run only checks results. Its times are too short to trust."
    with closing(Workers()) as workers:
        session = Session(workers, effort)
        for name in args.suites:
            title = _TITLES[name]
            say(f"Measuring the suite {name}")
            if name == "project":
                yield format_figures(title, measure_project_build(), markdown=args.markdown)
            elif name == "library":
                comparison = measure_library_build(effort)
                yield format_comparisons(title, [comparison], markdown=args.markdown)
            else:
                comparisons = session.measure(SUITES[name])
                yield format_comparisons(title, comparisons, markdown=args.markdown)


if __name__ == "__main__":
    sys.exit(main())
