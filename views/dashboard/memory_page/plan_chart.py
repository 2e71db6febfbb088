"""A plan's buffers as boxes, address against lifetime, above its live bytes."""

from typing import Any

import numpy as np
from dash import html
from dash.development.base_component import Component

from profiler.analysis import plans
from profiler.analysis.plans import Slots
from profiler.tables.columns import Array
from profiler.wording import short_name, size
from views.dashboard import charts
from views.dashboard.colours import COLOURS
from views.dashboard.reports import analysed
from views.dashboard.view import View

MOST_BOXES = 1500
MOST_STEPS = 3000
KIB = 1024
_RED = "#d92d20"
_EDGE = {"color": "rgba(16, 42, 80, 0.85)", "width": 0.8}
_LOOKS: dict[str, dict[str, Any]] = {
    "Buffer": {"color": COLOURS["kernel1"]},
    "Multi-buffered": {"color": COLOURS["H2D"]},
    "Its further slots": {"color": "#f5d58c"},
    "Scratch": {"color": COLOURS["D2H"]},
    # An alias lies on another buffer, which must show through.
    "Alias": {"color": "rgba(0, 158, 115, 0.35)", "pattern": {"shape": "/", "solidity": 0.12}},
}
_OF_ROLE = {"buffer": "Buffer", "multi-buffered": "Multi-buffered", "scratch": "Scratch"}

Json = dict[str, Any]


def plan_chart(view: View, step: int, name: str = "plan", top: int = 0) -> Component:
    """`top` is an address that the axis must reach, so that two charts can share a scale."""
    plan = view.query.plan or 0
    every, about = (
        plans.slots(view.profile, plan),
        plans.figures(view.profile, plan, view.query.chip),
    )
    distance = np.maximum(every.first - step, step - every.last)
    drawn = every.where(np.sort(np.argsort(distance, kind="stable")[:MOST_BOXES]))
    first, last = int(drawn.first.min(initial=step)), int(drawn.last.max(initial=step))
    capacity, top = about["capacity_bytes"], max(top, about["required_bytes"])
    shapes, notes = [_line("x", step, "paper", charts.GREY)], []
    if capacity:
        is_near = capacity <= 2 * top  # one far above the buffers would leave them unreadable
        top = max(top, capacity) if is_near else top
        shapes += [_line(axis, capacity / KIB, "paper", _RED) for axis in ("y", "y2")]
        place = {"xref": "paper", "x": 1, "y": min(capacity, top) / KIB, "yanchor": "bottom"}
        label = f"Capacity: {size(capacity)}{'' if is_near else ' ↑'}"
        notes.append(place | {"text": label, "showarrow": False})
    reach = [0, 1.06 * max(top, 1) / KIB]
    figure = charts.chart(
        name,
        [*_boxes(view, drawn), *_levels(view, every, first, last)],
        500,
        xaxis=charts.axis(
            "Step in the program",
            range=[first - 0.5, last + 0.5],
            anchor="y2",
            dtick=1 if last - first < 12 else None,
        ),
        yaxis=charts.axis("Address (KiB)", domain=[0.27, 1], range=reach),
        yaxis2=charts.axis("KiB", domain=[0, 0.22], range=reach, fixedrange=True),
        barmode="overlay",
        uniformtext={"mode": "hide", "minsize": 10},
        shapes=shapes,
        annotations=notes,
        dragmode="zoom",
        uirevision=view.href(pick=None, at=None),
    )
    if len(drawn.buffer) == len(every.buffer):
        return figure
    told = f"Of {len(every.buffer):,} slots, the {MOST_BOXES:,} nearest to step {step} are drawn."
    return html.Div([figure, html.P(told, className="muted")])


def _line(axis: str, at: float, across: str, colour: str) -> Json:
    own, other = ("x", "y") if axis == "x" else ("y", "x")
    ends = {f"{own}0": at, f"{own}1": at, f"{other}0": 0, f"{other}1": 1}
    line = {"color": colour, "dash": "dash", "width": 1.2}
    return {"type": "line", f"{own}ref": axis, f"{other}ref": across, "line": line} | ends


def _boxes(view: View, slots: Slots) -> list[Json]:
    table = analysed(view.profile_key, "buffers", plan=view.query.plan)
    table = table.filter(np.isin(table["buffer"].to_numpy(), slots.buffer))
    by_id = {row["buffer"]: row for row in table.to_pylist()}
    rows = [by_id[each] for each in slots.buffer.tolist()]
    looks = np.array([_OF_ROLE.get(row["role"], "Alias") for row in rows], object)
    looks[(looks == "Multi-buffered") & (slots.number > 0)] = "Its further slots"

    def trace(look: str, chosen: Array) -> Json:
        own, about = slots.where(chosen), [rows[at] for at in chosen]
        return {
            "type": "bar",
            "orientation": "h",
            "name": look,
            "base": (own.first - 0.5).tolist(),
            "x": (own.last - own.first + 1).tolist(),
            "y": ((own.start + own.end) / 2 / KIB).tolist(),
            "width": ((own.end - own.start) / KIB).tolist(),
            "hovertext": [_told(row) for row in about],
            "customdata": [view.href(pick=row["buffer"]) for row in about],
            "text": ["" if look == "Alias" else _label(row) for row in about],
            "textposition": "inside",
            "insidetextanchor": "middle",
            "textfont": {"color": "#10151c", "size": 10},
            "marker": {"line": _EDGE} | _LOOKS.get(look, {}),
        }

    found = [trace(look, np.flatnonzero(looks == look)) for look in _LOOKS if look in looks]
    if len(picked := np.flatnonzero(slots.buffer == view.query.pick)):
        outline = {"color": "rgba(0,0,0,0)", "line": {"color": _RED, "width": 2.5}}
        found.append(trace("Chosen", picked) | {"marker": outline, "text": ""})
    return found


def _label(row: Json) -> str:
    line = row["source"].rpartition(":")[2]
    return charts.text(short_name(row["name"], 18) + (f" :{line}" if line.isdecimal() else ""))


def _told(row: Json) -> str:
    return charts.text(
        f"{short_name(row['name'])}: {row['shape']} {row['type']}",
        f"{size(row['bytes'])}{f' × {n}' if (n := row['slots']) > 1 else ''}, {row['role']}",
        row["source"],
        short_name(row["code"] or "", 80),
    )


def _levels(view: View, slots: Slots, first: int, last: int) -> list[Json]:
    changes, counts = plans.live_bytes(slots)
    steps = np.unique(np.linspace(first, last, min(last - first + 1, MOST_STEPS)).round())
    steps = np.union1d(steps, np.clip(changes[counts.argmax()], first, last)).astype(int)
    live = np.concatenate([[0], counts])[np.searchsorted(changes, steps, side="right")]
    levels = {
        "High-water mark": (plans.high_water(slots, steps), charts.GREY),
        "Live bytes": (live, COLOURS["kernel0"]),
    }
    page = view.href(at=None)
    return [
        {
            "name": name,
            "yaxis": "y2",
            "mode": "lines",
            "x": steps.tolist(),
            "y": (values / KIB).tolist(),
            "line": {"shape": "hvh", "color": colour, "width": 1.5},
            "fill": "tozeroy" if name == "Live bytes" else "none",
            "hovertext": [f"Step {s}: {size(v)}" for s, v in zip(steps, values, strict=True)],
            "customdata": [f"{page}&at={step}" for step in steps],
        }
        for name, (values, colour) in levels.items()
    ]
