"""Shows the panel for a dragged range: statistics by name, and the list of events."""

from functools import lru_cache
from typing import Any

import dash_bootstrap_components as dbc
import pyarrow as pa
import pyarrow.compute as pc
from dash import Dash, Input, Output, State, html
from dash.development.base_component import Component
from dash.exceptions import PreventUpdate

from streamscope.profiler import wording
from streamscope.profiler.analysis import events, statistics
from streamscope.profiler.analysis.devices import devices
from streamscope.profiler.analysis.flat import flat_rows
from streamscope.profiler.analysis.results import (
    INTEGER,
    TEXT,
    Column,
)
from streamscope.profiler.analysis.selection import Selection
from streamscope.profiler.tables.columns import Array
from streamscope.profiler.tables.profile import Profile
from streamscope.profiler.tables.row_order import take_rows
from streamscope.views.dashboard import grids, selections
from streamscope.views.dashboard.parts import data, icon
from streamscope.views.dashboard.view import View
from streamscope.views.dashboard.workspace import workspace

Json = dict[str, Any]

_BY_NAME = [column for column in statistics.COLUMNS if column.unit != "link"]
_EVENTS = [
    Column("name", TEXT, "Name", "name"),
    Column("kind", TEXT, "Kind"),
    Column("start_ns", INTEGER, "Start", "timestamp"),
    Column("duration_ns", INTEGER, "Duration", "duration"),
    Column("lane", TEXT, "Lane"),
    Column("direction", TEXT, "Direction"),
    Column("bytes", INTEGER, "Bytes", "bytes"),
]


def add_callbacks(app: Dash) -> None:
    where = ("chosen-range", "data")
    text = ("range-filter", "value")
    app.callback(Output("range-panel", "children"), Input(*where))(_panel)
    app.callback(
        Output("range-table", "children"),
        Output("range-summary", "children"),
        Input("range-tab", "value"),
        Input(*text),
        State(*where),
    )(_table)
    for grid, page in (("by-name", _page_of_names), ("event-list", _page_of_events)):
        asked = Input(grid, "getRowsRequest")
        app.callback(Output(grid, "getRowsResponse"), asked, State(*where), State(*text))(page)
        app.clientside_callback(
            "cell => { if (cell) window.streamscope.reveal(Number(cell.rowId)); }",
            Input(grid, "cellClicked"),
        )


def _panel(where: Json | None) -> Component | None:
    if not where:
        return None
    tabs = dbc.RadioItems(
        id="range-tab",
        options=[{"label": "By name", "value": "names"}, {"label": "Events", "value": "events"}],
        value="names",
        className="segments",
        inputClassName="btn-check",
        labelCheckedClassName="current",
        persistence=True,
        persistence_type="session",
    )
    text_filter = dbc.Input(
        id="range-filter",
        type="search",
        placeholder="Filter",
        value="",
        debounce=200,
        persistence=str(where),  # each range has its own filter, which a reload keeps
        persistence_type="session",
    )
    export = data(export="flat-csv", scope="selection", profile=where["profile"])
    heading = [
        tabs,
        text_filter,
        html.Span(id="range-summary"),
        _analysis_link(where),
        html.Button(
            [icon("download"), " CSV"],
            id="range-csv",
            className="quiet",
            title="Export as flat CSV",
            **export,
        ),
        html.Button(icon("x-lg"), className="quiet", title="Close", **data(action="clearRange")),
    ]
    return html.Div(
        [html.Div(heading, className="panel-heading"), html.Div(id="range-table")], key=str(where)
    )


def _analysis_link(where: Json) -> Component | None:
    if not devices(workspace().profile(where["profile"])):
        return None
    href = View(where["profile"], "overview").href(start=where["start"], end=where["end"])
    return html.A("Analyse", href=href, title="Overview, kernels and transfers of this range")


def _selected(where: Json | None, text: str | None) -> tuple[Profile, Selection]:
    if not where:
        raise PreventUpdate
    profile = workspace().profile(where["profile"])
    return profile, selections.selection(profile, where | {"text": text})


def _table(tab: str, text: str | None, where: Json | None) -> tuple[Component, str]:
    profile, selection = _selected(where, text)
    ids, length = selection.ids, selection.end - selection.start
    summary = f"{wording.counted(len(ids), 'slice')} in {wording.duration(length)}"
    if not len(ids):
        reason = "No slice matches." if text else "No slice lies in this range."
        return html.P(reason, className="muted"), summary
    if tab == "events":
        sample = _event_rows(profile, ids[:: -(len(ids) // grids.SAMPLE + 1)])
        grid = grids.grid("event-list", _EVENTS, sample, filters=False, sort_by="start_ns")
    else:
        grid = grids.grid("by-name", _BY_NAME, _by_name(profile, selection), filters=False)
        summary += ", trimmed to the range"
        if repeated := len(ids) - len(statistics.counted_once(profile, ids)):
            summary += f"; {repeated:,} on derived lanes are not counted"
    # A new key makes a new grid, which forgets the pages of the old one.
    return html.Div(grid, key=f"{tab} {where} {text}"), summary


_by_name = lru_cache(maxsize=4)(statistics.by_name)


def _event_rows(profile: Profile, ids: Array) -> pa.Table:
    table = flat_rows(profile, ids).drop_columns("arguments")
    lanes = pc.binary_join_element_wise(table["track"], table["group"], " · ")
    return table.append_column("lane", lanes)


def _page_of_names(request: Json | None, where: Json | None, text: str | None) -> Json:
    if not request:
        raise PreventUpdate
    page = grids.requested(request, [column.name for column in _BY_NAME])
    profile, selection = _selected(where, text)
    table = _by_name(profile, selection)
    order = grids.arranged(profile.arrays, table, {}, page.sort_by, page.descending)
    rows = take_rows(table, order[page.rows]).to_pylist()
    return grids.response(_BY_NAME, rows, (row["longest"] for row in rows), len(table))


def _page_of_events(request: Json | None, where: Json | None, text: str | None) -> Json:
    if not request:
        raise PreventUpdate
    page = grids.requested(request, [column.name for column in _EVENTS], "start_ns")
    profile, selection = _selected(where, text)
    ids = events.ordered(profile, selection.ids, page.sort_by, page.descending)[page.rows]
    return grids.response(_EVENTS, _event_rows(profile, ids).to_pylist(), ids, len(selection.ids))
