"""The printed summary."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from profiler import wording
from profiler.analysis.intervals import busy
from profiler.analysis.selection import Selection
from profiler.analysis.statistics import by_name
from profiler.analysis.summary import summary
from profiler.tables.profile import Profile, of_kind
from profiler.tables.schemas import Kind
from profiler.wording import counted, duration, size
from views.terminal.console import plain

TOP = 10


def print_summary(profile: Profile) -> None:
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 160)
    about, figures = profile.metadata, summary(profile)
    console.print(
        Text.assemble((plain(about.name), "bold"), f"  {about.producer}, {about.evidence}")
    )
    facts = {"Slices": f"{figures['slices']:,}"}
    if span := figures["device_span_ns"]:
        kernels, streams = (
            counted(figures["kernels"], "kernel"),
            counted(figures["streams"], "stream"),
        )
        facts["Kernels"] = f"{kernels} on {streams}, {duration(figures['kernel_ns'])} in all"
        used = figures["device_busy_ns"]
        facts["Device busy"] = f"{duration(used)} of {duration(span)} ({used / span:.1%})"
    if len(collectives := of_kind(profile, Kind.COLLECTIVE)):
        facts["Collectives"] = (
            f"{len(collectives):,}, for {duration(busy(profile, collectives).total)}"
        )
    if (peak := figures["device_peak_allocated_bytes"]) is not None:
        facts["Peak memory"] = f"{size(peak)} allocated"
    for label, fact in (facts | about.facts).items():
        console.print(Text(plain(f"{label:<12} {fact}")), soft_wrap=True)

    if copies := figures["copies"]:
        rows = [(direction, *_copy_cells(**copy)) for direction, copy in copies.items()]
        console.print("", table(("Copies", "Count", "Time", "Bytes"), rows, text_column=0))
    for kind in (Kind.KERNEL, Kind.INSTRUCTION, Kind.OPERATOR, Kind.OTHER):
        if len(ids := of_kind(profile, kind)):
            _print_longest(
                console,
                profile,
                Selection(ids),
                "slice" if kind == Kind.OTHER else kind.name.lower(),
            )
            break


def _copy_cells(count: int, bytes: int | None, without_bytes: int, duration_ns: int) -> list[str]:
    known = "unknown" if bytes is None else size(bytes)
    if bytes is not None and without_bytes:
        known += f" and {without_bytes:,} of unknown size"
    return [f"{count:,}", duration(duration_ns), known]


def _print_longest(console: Console, profile: Profile, selection: Selection, noun: str) -> None:
    found = by_name(profile, selection)
    rows = [
        (
            f"{row['share']:.1%}",
            duration(row["self_ns"]),
            f"{row['calls']:,}",
            duration(row["mean_ns"]),
            wording.short_name(row["name"]),
        )
        for row in found.slice(0, TOP).to_pylist()
    ]
    time = "Time" if noun in ("kernel", "instruction") else "Self time"
    console.print(
        "", table(("Share", time, "Calls", "Mean", noun.capitalize()), rows, text_column=4)
    )
    if len(found) > TOP:
        more = counted(len(found) - TOP, "more name")
        console.print(f"{more}: `streamscope export --format summary-csv` lists them all.")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_column: int) -> Table:
    """Figures to the right, and one column of text that may wrap."""
    found = Table(box=None, pad_edge=False)
    for at, heading in enumerate(headings):
        is_text = at == text_column
        found.add_column(
            heading, justify="left" if is_text else "right", no_wrap=not is_text, overflow="fold"
        )
    for row in rows:
        found.add_row(*(Text(plain(cell)) for cell in row))
    return found
