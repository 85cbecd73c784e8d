"""Writes a run out, for a terminal or as Markdown."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from .results import Measurement, Run, Section, by_workload
from .summary import LEAST_FOR_A_ROW, figures_table, limits_table, losses_table, targets_table
from .tables import Table, format_duration, format_ratio, format_share, format_threads

_RESULTS = "## Results"

_COLUMNS = """\
Each thread count has a column of our times. After it come the share of the machine's limit that we
reach, of the FMA peak (`fma`) or of the bandwidth (`mem`), whichever is nearer, and the ratio to
each peer. A blank means that the peer lacks the op, the dtype or the layout. `>` marks a lower
bound: the peer's call took so long that it was ended."""

_Column = tuple[str, Callable[[Measurement], str]]


def format_page(run: Run, chart: str, old_page: str) -> str:
    """The manual's page with new results after its prose. `chart` names the chart's file."""
    parts = [
        old_page.partition(f"{_RESULTS}\n")[0] + _RESULTS,
        format_conditions(run, markdown=True),
        f"![The ratios of each suite's rows, with its target]({chart})",
        format_summary(run, markdown=True),
        "## Every row",
        _COLUMNS,
        *(format_section(section, markdown=True) for section in run.sections.values()),
    ]
    return "\n\n".join(parts) + "\n"


def amend_page(run: Run, page: str) -> str:
    """The page with this run's suites in place of its own, or else added. The rest is kept."""
    for name, section in run.sections.items():
        targets = targets_table(Run(run.conditions, {name: section}))
        parts = [
            format_section(section, markdown=True),
            "These rows come from a run of their own, which the summaries above leave out:",
            format_conditions(run, markdown=True),
            targets.format(markdown=True) if targets.rows else "",
        ]
        text = "\n\n".join(filter(None, parts)) + "\n\n"
        old = re.search(
            rf"^### {re.escape(section.title)}\n.*?(?=^#|\Z)", page, re.MULTILINE | re.DOTALL
        )
        before, after = (page[: old.start()], page[old.end() :]) if old else (page, "")
        page = f"{before.rstrip()}\n\n{text}{after}"
    return page.rstrip() + "\n"


def format_conditions(run: Run, *, markdown: bool) -> str:
    return "\n".join(f"- {line}" if markdown else line for line in run.conditions)


def format_summary(run: Run, *, markdown: bool) -> str:
    figures = [each for section in run.sections.values() for each in section.figures]
    parts = []
    for title, tables in (
        ("Targets", [targets_table(run), figures_table(figures)]),
        (f"Rows under {LEAST_FOR_A_ROW}x", [losses_table(run)]),
        ("The machine's limits", [limits_table(run)]),
    ):
        if filled := [table.format(markdown=markdown) for table in tables if table.rows]:
            parts += [f"## {title}" if markdown else title, *filled]
    return "\n\n".join(parts)


def format_section(section: Section, *, markdown: bool) -> str:
    tables = (_rows_table(section), figures_table(section.figures))
    parts = [
        f"### {section.title}" if markdown else section.title,
        section.legend,
        *(table.format(markdown=markdown) for table in tables if table.rows),
        "\n".join(f"- {note}" for note in _notes(section)),
    ]
    return "\n\n".join(filter(None, parts))


def _rows_table(section: Section) -> Table:
    """One line for each workload, with the same columns for each number of threads."""
    columns = [
        (threads, head or format_threads(threads), cell)
        for threads in section.thread_counts
        for head, cell in _columns(section)
        if any(cell(each) for each in section.measurements)
    ]
    rows = [
        (*name, *(cell(by_threads[threads]) for threads, _, cell in columns))
        for name, by_threads in by_workload(section.measurements).items()
    ]
    return Table(("work", "dtype", *(head for _, head, _ in columns)), rows, 2)


def _columns(section: Section) -> Iterator[_Column]:
    yield "", lambda row: format_duration(row.seconds)
    yield "limit", format_share
    for peer in dict.fromkeys(peer for each in section.measurements for peer in each.peers):
        yield peer, partial(_ratio, peer)
    if any(each.peak_bytes is not None for each in section.measurements):
        yield "for a unit", _time_for_a_unit
        yield "extra memory", _extra_memory


def _ratio(peer: str, row: Measurement) -> str:
    return format_ratio(row.ratio(peer))


def _time_for_a_unit(row: Measurement) -> str:
    return f"{format_duration(row.seconds / row.work)}/{'FLOP' if row.flops else 'B'}"


def _extra_memory(row: Measurement) -> str:
    return f"{max(0, (row.peak_bytes or 0) - row.bytes_written) / 1e6:.1f} MB"


def _notes(section: Section) -> list[str]:
    """Why a peer has no times, and where its result was off."""
    notes = (
        f"{peer} on {each.label}, {each.precision}: {timing.note}"
        if timing.seconds
        else f"{peer}: {timing.note}"
        for each in section.measurements
        for peer, timing in each.peers.items()
        if timing.note
    )
    return list(dict.fromkeys(notes))
