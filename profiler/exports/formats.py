"""Lists the export formats. Each gives a stream of bytes, for a file or for a download."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import pyarrow as pa

from streamscope.profiler.analysis.flat import flat_rows, in_batches
from streamscope.profiler.analysis.selection import Selection, everything, in_reading_order
from streamscope.profiler.analysis.statistics import by_name
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.exports.csv_writer import csv_bytes
from streamscope.profiler.exports.files import ending
from streamscope.profiler.exports.parquet_writer import parquet_bytes
from streamscope.profiler.exports.trace_writer import trace_bytes
from streamscope.profiler.exports.tree_csv import tree_csv
from streamscope.profiler.tables.profile import Profile


def _flat_batches(profile: Profile, selection: Selection) -> Iterator[pa.Table]:
    return (flat_rows(profile, ids) for ids in in_batches(in_reading_order(profile, selection)))


def _flat_csv(profile: Profile, selection: Selection) -> Iterator[bytes]:
    return csv_bytes(_flat_batches(profile, selection))


def _summary_csv(profile: Profile, selection: Selection) -> Iterator[bytes]:
    rows = by_name(profile, selection).drop_columns("longest")
    return csv_bytes(
        [rows.append_column("evidence", pa.repeat(profile.metadata.evidence, len(rows)))]
    )


def _parquet(profile: Profile, selection: Selection) -> Iterator[bytes]:
    schema = flat_rows(profile, selection.ids[:0]).schema
    return parquet_bytes(schema, _flat_batches(profile, selection))


class Format(NamedTuple):
    """Describes an export format, and holds the function that writes it."""

    label: str
    suffix: str
    media_type: str
    stream: Callable[[Profile, Selection], Iterator[bytes]]


FORMATS = {
    "flat-csv": Format("Flat CSV", ".csv", "text/csv", _flat_csv),
    "tree-csv": Format("Tree CSV", ".tree.csv", "text/csv", tree_csv),
    "summary-csv": Format("Summary CSV", ".summary.csv", "text/csv", _summary_csv),
    "trace": Format("Chrome trace", ".trace.json", "application/json", trace_bytes),
    "parquet": Format("Parquet", ".parquet", "application/vnd.apache.parquet", _parquet),
}
TABLE_ENDINGS = (".csv", ".json", ".parquet")


def format_for(target: Path, asked: str | None) -> Format:
    """Return the format that was asked for, or else the one that the file's ending names."""
    if asked is not None and asked.lower() not in FORMATS:
        raise StreamscopeError(f"There is no format {asked!r}. Choose from {', '.join(FORMATS)}.")
    if asked is not None:
        chosen = FORMATS[asked.lower()]
        ending(target, chosen.suffix[chosen.suffix.rindex(".") :])
        return chosen
    suffix = ending(target, ".csv", ".json", ".parquet")
    name = target.name.lower().removesuffix(".gz")
    fitting = [option for option in FORMATS.values() if name.endswith(option.suffix)]
    return FORMATS["trace"] if suffix == ".json" else (fitting or [FORMATS["flat-csv"]])[-1]


def export_all(profile: Profile, format: Format) -> Iterator[bytes]:
    return format.stream(profile, everything(profile))


def _with_evidence(table: pa.Table, profile: Profile, other: Profile | None) -> pa.Table:
    """Add a column that says whether the values are measured, simulated or predicted."""
    basis = " against ".join(side.metadata.evidence for side in (profile, other) if side)
    title = "basis" if "evidence" in table.column_names else "evidence"
    return table.append_column(title, pa.repeat(basis, len(table)))


def table_csv(
    batches: Iterable[pa.Table], profile: Profile, other: Profile | None = None
) -> Iterator[bytes]:
    return csv_bytes(_with_evidence(rows, profile, other) for rows in batches)


def table_bytes(
    table: pa.Table, target: Path, profile: Profile, other: Profile | None = None
) -> Iterator[bytes]:
    """Return an analysis in the format that the file's ending names."""
    rows, suffix = _with_evidence(table, profile, other), ending(target, *TABLE_ENDINGS)
    if suffix == ".json":
        return iter([msgspec.json.format(msgspec.json.encode(rows.to_pylist())) + b"\n"])
    return parquet_bytes(rows.schema, [rows]) if suffix == ".parquet" else csv_bytes([rows])
