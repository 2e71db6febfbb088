"""Draws cards on a page, with a CSV link and rows that lead to what they stand for."""

import json
from typing import Any
from urllib.parse import urlencode

import pyarrow as pa
from dash import ALL, MATCH, Dash, Input, Output, ctx, html
from dash.development.base_component import Component
from dash.exceptions import PreventUpdate

from streamscope.profiler.analysis.results import Row
from streamscope.profiler.replay.prediction import can_replay
from streamscope.profiler.tables.profile import Profile, count_timed, lru_cached
from streamscope.profiler.tables.row_order import take_rows
from streamscope.views import cells
from streamscope.views.cards import Card, FindingEntry, table_card
from streamscope.views.dashboard import grids
from streamscope.views.dashboard.parts import card, cut_off_note, data, icon
from streamscope.views.dashboard.view import View, of_profile, parsed
from streamscope.views.dashboard.what_if_page.gains import finding_gain
from streamscope.views.dashboard.workspace import workspace
from streamscope.views.results import analyse

FILTER_PREFIX = "filter."  # in the URL of a CSV, before the name of a filtered column
MOST_PLAIN_ROWS = 14  # a longer table scrolls and sorts


def analysed(key: str, name: str, /, **options: Any) -> pa.Table:
    """Return an analysis of an open profile. The option `other` is the key of another."""
    given = {option: value for option, value in options.items() if value not in (None, "")}
    if "other" in given:
        given["other"] = workspace().profile(given["other"])
    return _analysed(workspace().profile(key), name, **given)


@lru_cached  # a grid asks again for each page of its rows
def _analysed(profile: Profile, name: str, /, **options: Any) -> pa.Table:
    return analyse(profile, name, **options)


def csv_link(view: View, name: str, **options: Any) -> Component:
    href = _csv_url(view, name, options)
    return html.A([icon("download"), " CSV"], href=href, download="", className="quiet")


def _csv_url(view: View, name: str, options: Row) -> str:
    query = urlencode({key: value for key, value in options.items() if value not in (None, "")})
    return f"/api/{view.profile_key}/table/{name}?{query}"


def report(
    view: View,
    title: str,
    name: str,
    *above: Component | None,
    note: str = "",
    wide: bool = False,
    hide: tuple[str, ...] = (),
    rows: int = 10,
    **options: Any,
) -> Component | None:
    """Return a card with the analysis `name`, or None if that has no rows."""
    table = analysed(view.profile_key, name, **options)
    if not len(table):
        return None
    content = table_card(title, table, name, note)
    return draw_card(view, content, *above, wide=wide, hide=hide, rows=rows, options=options)


def draw_card(
    view: View,
    content: Card,
    *above: Component | None,
    wide: bool = False,
    hide: tuple[str, ...] = (),
    rows: int = 10,
    options: Row | None = None,
) -> Component:
    """Draw a card. `options` are those of its analysis, which its CSV link and grid run again."""
    name, table, options = content.analysis, content.table, options or {}
    tools = [csv_link(view, name, **options)] if name else []
    body: list[Component] = [html.P(text) for text in (content.verdict, content.why_empty) if text]
    if content.findings:
        body.append(html.Ol([_finding(view, f) for f in content.findings], className="findings"))
    if table is not None and view.is_static:
        body += _top_rows(table, hide, rows)
    elif table is not None and (len(table) <= MOST_PLAIN_ROWS or not name):
        body.append(plain_table(table, [leads_to(view, row) for row in table.to_pylist()], hide))
    elif table is not None:
        columns = cells.shown(table, hide)
        source = {"url": view.href(pick=None), "name": name, "options": options}
        grid_id = {"report": json.dumps(source), "columns": json.dumps([c.name for c in columns])}
        body.append(grids.grid(grid_id, columns, table, visible_rows=min(rows, len(table))))
        tools[0].id = grid_id | {"part": "csv"}  # type: ignore[attr-defined]
    return card(content.title, *above, *body, note=content.note, tools=tools, wide=wide, name=name)


def _top_rows(table: pa.Table, hide: tuple[str, ...], rows: int) -> list[Component]:
    """Return the rows that a grid would show before it is scrolled."""
    top = table if len(table) <= MOST_PLAIN_ROWS else table[:rows]
    note = cut_off_note(len(top), len(table), "rows")
    return [plain_table(top, [None] * len(top), hide), *([] if note is None else [note])]


def _finding(view: View, finding: FindingEntry) -> Component:
    caption = html.Span(finding.share or "possible saving")
    saving = html.Div([html.Strong(finding.saving), caption], className="saving")
    symptoms = [
        html.Details([html.Summary(symptom.as_symptom), *_explanation(view, symptom)])
        for symptom in finding.symptoms
    ]
    body = [html.H3(finding.title), *_explanation(view, finding), *symptoms]
    return html.Li([saving, html.Div(body)])


def _explanation(view: View, finding: FindingEntry) -> list[Component]:
    href = leads_to(view, finding.row)
    link = html.A("Show on the timeline", href=href) if href else None
    remedy = html.P([icon("wrench"), " ", finding.remedy], className="remedy")
    gain = [finding_gain(view, finding.row["name"])] if can_replay(view.run) else []
    return [html.P([finding.evidence, " ", link]), remedy, *gain]


def leads_to(view: View, row: Row) -> str | None:
    """Return the URL of what a row stands for, from its link columns."""
    picked = row.get("group", row.get("buffer"))
    if picked is not None:
        return view.href(pick=picked)
    if row.get("model") is not None:
        return view.on("pipes", model=row["model"]).href()
    if row.get("gap") is not None:
        return f"{view.timeline}#gap={row['gap']}"
    if row.get("other_slice") is not None:
        return f"{of_profile(view.query.other, view.page).timeline}#slice={row['other_slice']}"
    if row.get("slice") is not None and row["slice"] < count_timed(view.profile):
        return f"{view.timeline}#slice={row['slice']}"
    return None


def plain_table(table: pa.Table, hrefs: list[str | None], hide: tuple[str, ...] = ()) -> Component:
    """Return a short table in full. Each row leads to its URL in `hrefs`."""
    classes = {
        column: "number" if cells.is_number(column) else f"of-{column.name}"
        for column in cells.shown(table, hide)
    }
    head = html.Tr([html.Th(column.title, className=css) for column, css in classes.items()])
    body = []
    for row, href in zip(table.to_pylist(), hrefs, strict=True):
        line = [
            html.Td(cells.cell(row, column), className=css, title=cells.in_full(row, column))
            for column, css in classes.items()
        ]
        body.append(html.Tr(line, tabIndex=0, **data(href=href)) if href else html.Tr(line))
    return html.Div(html.Table([html.Thead(head), html.Tbody(body)]), className="plain")


def add_callbacks(app: Dash) -> None:
    one, every = ({"report": wildcard, "columns": wildcard} for wildcard in (MATCH, ALL))
    app.callback(
        Output(one, "getRowsResponse"),
        Output(one | {"part": "csv"}, "href"),
        Input(one, "getRowsRequest"),
    )(_page)
    app.clientside_callback(
        """() => {
            const id = dash_clientside.callback_context.triggered[0]?.value?.rowId;
            if (id?.includes(" ")) window.streamscope.navigate(id.split(" ")[1]);
        }""",
        Input(every, "cellClicked"),
        prevent_initial_call=True,
    )


def _page(request: Row | None) -> tuple[Row, str]:
    """Return a page of a grid's rows, and the URL of a CSV that is filtered and sorted alike."""
    id = ctx.outputs_list[0]["id"]
    source, names = json.loads(id["report"]), json.loads(id["columns"])
    if not request or not (view := parsed(source["url"])):
        raise PreventUpdate
    table = analysed(view.profile_key, source["name"], **source["options"])
    columns = [column for column in cells.shown(table) if column.name in names]
    page = grids.requested(request, names)
    order = grids.arranged(view.profile.arrays, table, page.filters, page.sort_by, page.descending)
    rows = take_rows(table, order[page.rows]).to_pylist()
    # A click gives only the row's id, so that holds where it leads.
    ids = (
        f"{number} {leads_to(view, row) or ''}".strip()
        for number, row in enumerate(rows, page.rows.start)
    )
    options = source["options"] | {FILTER_PREFIX + c: text for c, text in page.filters.items()}
    options |= {"sort": page.sort_by, "order": "descending" if page.descending else None}
    return grids.response(columns, rows, ids, len(order)), _csv_url(view, source["name"], options)
