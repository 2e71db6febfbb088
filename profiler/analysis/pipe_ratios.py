"""A prediction against a measurement, pipe by pipe."""

from collections import defaultdict
from statistics import median
from typing import Any, NamedTuple

import pyarrow as pa

from profiler.analysis import pipes
from profiler.analysis.pipe_names import TOTAL
from profiler.errors import StreamscopeError
from profiler.tables.profile import Profile
from profiler.wording import duration

Row = dict[str, Any]
Key = tuple[str | None, str]  # side and pipe

_ADVICE = {
    "PIPE-MTE2": "Load larger, contiguous, 512 B-aligned tiles, and order them to hit L2.",
    "PIPE-MTE3": "Store larger, contiguous, aligned tiles, and fewer of them.",
    "PIPE-MTE1": "Move larger tiles into L0, and keep the smaller operand there.",
    "PIPE-M": "Use larger tiles with sides that are multiples of 16, and FP16 or INT8.",
    "PIPE-V": "Use longer vectors and fused instructions; look for bank conflicts and casts.",
    "PIPE-FIX": "Accumulate over all of K in L0C, and write each tile once, aligned.",
    "PIPE-S": "Take address arithmetic and branches out of the inner loop.",
}
MOST_CORES = 1024  # that get columns of their own; a spreadsheet takes only so many
CLOSE = 0.1  # a ratio within this of 1 leaves nothing to win
_SCHEMA = pa.schema(
    {
        "pipe": pa.string(), "side": pa.string(), "predicted_ns": pa.float64(),
        "measured_ns": pa.float64(), "ratio": pa.float64(), "lowest_ratio": pa.float64(),
        "highest_ratio": pa.float64(), "cores": pa.int64(), "to_win_ns": pa.float64(),
        "advice": pa.string(), "slice": pa.int64(), "other_slice": pa.int64(),
    }
)  # fmt: skip


class Pair(NamedTuple):
    prediction: Profile
    measurement: Profile
    kernel: str | None


def in_order(first: Profile, second: Profile) -> tuple[Profile, Profile]:
    """The one that predicts, then the other. A run that launched its own models is both."""
    is_swapped = first.metadata.evidence != "predicted" and (
        second.metadata.evidence == "predicted" or (second.models and not first.models)
    )
    return (second, first) if is_swapped else (first, second)


def model_for(run: Profile, kernel: str) -> int | None:
    """The model that a kernel was launched with, or has its name, or is the only one."""
    titles = [each.metadata.name for each in run.models]
    named = [at for at, title in enumerate(titles) if title == kernel]
    return named[-1] if named else 0 if len(titles) == 1 else None


def paired(first: Profile, second: Profile, kernel: str | None, model: int | None = None) -> Pair:
    first, second = in_order(first, second)
    if not pipes.has_pipes(second):
        raise StreamscopeError(
            f"{second.metadata.name} has no times by pipe. Measure with `msprof op`, or with "
            "aic_metrics=PipeUtilization, or launch a kernel model on the simulated runtime."
        )
    known = pipes.kernels(second)
    if kernel is None and len(known) > 1:
        raise StreamscopeError(
            f"{second.metadata.name} has {len(known)} kernels. Choose one with --kernel: "
            f"{', '.join(known[:8])}{', ...' * (len(known) > 8)}"
        )
    if first.models:
        titles = [each.metadata.name for each in first.models]
        chosen = model_for(first, kernel or "".join(known)) if model is None else model
        if chosen is None or not 0 <= chosen < len(titles):
            listed = "; ".join(f"{at}: {title}" for at, title in enumerate(titles[:12]))
            raise StreamscopeError(
                f"{first.metadata.name} holds several models. Choose one with --model: {listed}"
            )
        first = first.models[chosen]
    return Pair(first, second, kernel)


def _by_core(rows: list[Row]) -> dict[Key, dict[str, Row]]:
    found: dict[Key, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        found[row["side"], row["pipe"]][row["core"]] = row
    return found


def _matched(pair: Pair) -> dict[Key, tuple[list[Row], dict[str, float]]]:
    """Each pipe's predicted rows, and its measured time on each core."""
    predicted = _by_core(pipes.totals(pair.prediction))
    measured = _by_core(pipes.working(pipes.totals(pair.measurement, pair.kernel)))
    found = {}
    for key in dict.fromkeys([*predicted, *measured]):
        side, pipe = key
        # Where either file does not tell a pipe's sides apart, they are taken together.
        if side and (pipe == TOTAL or (None, pipe) in predicted or (None, pipe) in measured):
            key = (None, pipe)
        rows, times = (_together(_sides(each, key), pipe) for each in (predicted, measured))
        found[key] = (list(rows.values()), {core: row["time_ns"] for core, row in times.items()})
    return found


def _sides(found: dict[Key, dict[str, Row]], wanted: Key) -> list[dict[str, Row]]:
    """The cores of the wanted side of a pipe; with no side wanted, of each of its sides."""
    side, pipe = wanted
    return [cores for key, cores in found.items() if key[1] == pipe and side in (None, key[0])]


def _together(sides: list[dict[str, Row]], pipe: str) -> dict[str, Row]:
    if len(sides) < 2:
        return sides[0] if sides else {}
    medians = [median(row["time_ns"] for row in cores.values()) for cores in sides]
    if pipe == TOTAL:  # the sides run at once
        return sides[medians.index(max(medians))]
    return {"both sides": next(iter(sides[0].values())) | {"time_ns": sum(medians)}}


def ratios(pair: Pair) -> pa.Table:
    """Medians over the cores that work, with most time to win first; the total comes last."""
    rows: list[Row] = []
    matched = _matched(pair)
    spots = {
        (side, row["pipe"]): row.get("slice")
        for row in pipes.totals(pair.measurement, pair.kernel)
        for side in (row["side"], None)
    }
    for (side, pipe), (predicted, measured) in matched.items():
        is_twice = sum(other == pipe for _, other in matched) > 1
        row: Row = {"pipe": f"{side}-{pipe}" if is_twice else pipe, "side": side}
        if predicted:
            row |= {"predicted_ns": median(each["time_ns"] for each in predicted)}
            row["slice"] = predicted[0].get("slice")
        if measured:
            row |= {"measured_ns": median(measured.values()), "cores": len(measured)}
            row["other_slice"] = spots.get((side, pipe))
        if measured and (base := row.get("predicted_ns")):
            row |= {
                "ratio": row["measured_ns"] / base,
                "to_win_ns": max(round(row["measured_ns"] - base, 3), 0),
            }
            row |= {"lowest_ratio": min(measured.values()) / base}
            row |= {"highest_ratio": max(measured.values()) / base}
        rows.append(row | {"advice": _advice(pipe, row, pair.measurement.metadata.evidence)})
    rows.sort(key=lambda r: (r["pipe"] == TOTAL, -r.get("to_win_ns", -1), -r.get("measured_ns", 0)))
    return pa.Table.from_pylist(rows, _SCHEMA)


def _advice(pipe: str, row: Row, evidence: str) -> str:
    if "measured_ns" not in row:
        return f"Only in the prediction: the {evidence} kernel does not report this pipe."
    if "ratio" not in row:
        return f"Only in the {evidence} kernel: the model has no work on this pipe."
    if row["ratio"] < 1 - CLOSE:
        return "Faster than predicted: check the model's share of the work and its hit ratio."
    if row["ratio"] <= 1 + CLOSE:
        return "At its predicted limit."
    return _ADVICE.get(pipe, "Overlap the pipes: double-buffer, and remove needless waits.")


def verdict(pair: Pair) -> str:
    told = _outcome(ratios(pair).to_pylist(), pair.measurement.metadata.evidence)
    return told + pipes.idle_cores(pair.measurement, pair.kernel)


def _outcome(rows: list[Row], evidence: str) -> str:
    total = next((row for row in rows if row["pipe"] == TOTAL and row["ratio"]), None)
    whole = (
        f"The {evidence} kernel takes {total['ratio']:.2f} times its prediction. " if total else ""
    )
    best = rows[0] if rows and rows[0]["pipe"] != TOTAL else None
    if not best or not best["ratio"]:
        return f"{whole}The two have no pipe in common."
    if all((row["ratio"] or 0) <= 1 + CLOSE for row in rows if row["pipe"] != TOTAL):
        if faster := [
            r["pipe"] for r in rows if r is not total and 0 < (r["ratio"] or 0) < 1 - CLOSE
        ]:
            return (
                f"{whole}No pipe is slower than predicted, and some are faster "
                f"({', '.join(faster)}): check the model's share of the work and its hit ratio."
            )
        return f"{whole}Every pipe is at its predicted limit."
    return (
        f"{whole}Most is to be won on {best['pipe']}: {duration(best['to_win_ns'])}, "
        f"as it takes {best['ratio']:.2f} times its prediction."
    )


def labelled(table: pa.Table, evidence: str) -> pa.Table:
    """A simulated run is never called measured."""
    side = "second" if evidence == "predicted" else evidence  # of two predictions
    return table.rename_columns({"measured_ns": f"{side}_ns"})


def with_each_core(pair: Pair) -> pa.Table:
    """The ratios, and msKPP's pair of columns for each measured core."""
    found = ratios(pair).drop_columns(["slice", "other_slice"])
    by_name = {(side, pipe): measured for (side, pipe), (_, measured) in _matched(pair).items()}
    rows = [
        (by_name[row["side"], row["pipe"].removeprefix(f"{row['side']}-")], row["predicted_ns"])
        for row in found.to_pylist()
    ]
    in_file = [row["core"] for row in pipes.totals(pair.measurement, pair.kernel)]
    cores = list(dict.fromkeys([*in_file, *(core for times, _ in rows for core in times)]))
    columns = dict(zip(found.column_names, found.columns, strict=True))
    for at, core in enumerate(cores[:MOST_CORES]):
        cells = [(times.get(core), base) for times, base in rows]
        durations = [time and round(time / 1000, 6) for time, _ in cells]
        shares = [round(time / base, 4) if time and base else None for time, base in cells]
        columns[f"ProfDuration(us)_{at}"] = pa.array(durations, pa.float64())
        columns[f"ProfRatio_{at}"] = pa.array(shares, pa.float64())
    return pa.table(columns)
