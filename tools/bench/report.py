"""Lays out tables, for a terminal or as Markdown."""

from collections.abc import Sequence
from itertools import groupby
from statistics import geometric_mean

from .model import Comparison, Figure

_NUMERIC_COLUMNS = {"threads", "opsmith", "peer's time", "ratio", "target", "measured", "limit"}

Cells = Sequence[str]


def format_comparisons(title: str, comparisons: Sequence[Comparison], *, markdown: bool) -> str:
    rows: list[Cells] = []
    for _, group in groupby(comparisons, lambda each: each.threads):
        members = list(group)
        rows += [*map(_cells, members), *_means(members)]
    heads = ("work", "threads", "opsmith", "peer", "peer's time", "ratio", "target", "verdict")
    return _table(title, heads, rows, markdown)


def format_figures(title: str, figures: Sequence[Figure], *, markdown: bool) -> str:
    rows = [
        (
            figure.name,
            f"{figure.value:.3g} {figure.unit}".strip(),
            f"{figure.limit:g} {figure.unit}".strip(),
            _verdict(figure.value <= figure.limit),
        )
        for figure in figures
    ]
    return _table(title, ("what", "measured", "limit", "verdict"), rows, markdown)


def _cells(each: Comparison) -> Cells:
    target = "" if each.target is None else f"{each.target:g}x"
    ours = (each.name, str(each.threads), _duration(each.our_time), each.peer)
    if isinstance(each.peer_time, str):
        return (*ours, "", "", target, each.peer_time)
    ratio = each.peer_time / each.our_time
    verdict = "" if each.target is None else _verdict(ratio >= each.target)
    return (*ours, _duration(each.peer_time), f"{ratio:.2f}x", target, verdict)


def _means(comparisons: Sequence[Comparison]) -> list[Cells]:
    """One for each peer that has several rows."""
    ratios: dict[str, list[float]] = {}
    for each in comparisons:
        if each.ratio is not None:
            ratios.setdefault(each.peer, []).append(each.ratio)
    threads = str(comparisons[0].threads)
    return [
        ("geometric mean", threads, "", peer, "", f"{geometric_mean(values):.2f}x", "", "")
        for peer, values in ratios.items()
        if len(values) > 1
    ]


def _verdict(met: bool) -> str:
    return "met" if met else "missed"


def _duration(seconds: float) -> str:
    for unit, scale in (("ns", 1e9), ("us", 1e6), ("ms", 1e3)):
        if seconds * scale < 999.5:
            return f"{seconds * scale:#.3g}".removesuffix(".") + f" {unit}"
    return f"{seconds:.1f} s"


def _table(title: str, heads: Cells, rows: Sequence[Cells], markdown: bool) -> str:
    numeric = [head in _NUMERIC_COLUMNS for head in heads]
    if markdown:
        rule = ["---:" if is_numeric else "---" for is_numeric in numeric]
        escaped = ([cell.replace("|", r"\|") for cell in row] for row in (heads, rule, *rows))
        return "\n".join([f"### {title}", "", *(f"| {' | '.join(row)} |" for row in escaped)])

    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
    lines = [title]
    for row in (heads, *rows):
        cells = (
            cell.rjust(width) if is_numeric else cell.ljust(width)
            for cell, width, is_numeric in zip(row, widths, numeric, strict=True)
        )
        lines.append("  ".join(["", *cells]).rstrip())
    return "\n".join(lines)
