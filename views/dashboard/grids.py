"""Tables that stay on the server and reach the browser a page at a time."""

from typing import Any, Literal, NamedTuple

import dash_ag_grid as dag
import pyarrow as pa
from dash.development.base_component import Component

PAGE = 200
OPTIONS = {
    "cacheBlockSize": PAGE,
    "maxBlocksInCache": 20,
    "rowHeight": 24,
    "headerHeight": 26,
    "tooltipShowDelay": 400,
    "rowSelection": {"mode": "singleRow", "checkboxes": False, "enableClickSelection": True},
}

Style = Literal["name", "text", "count", "duration", "moment", "size", "share"]


class Column(NamedTuple):
    field: str
    title: str
    style: Style
    width: int = 96


class Request(NamedTuple):
    rows: slice
    sort_by: str
    descending: bool


def grid(id: str, columns: list[Column], sort_by: str = "") -> Component:
    """Each row needs an `id`, which comes back in `cellClicked`."""
    definitions = [_definition(column) for column in columns]
    for definition in definitions:
        if definition["field"] == sort_by:
            definition["initialSort"] = "asc"
    found: Component = dag.AgGrid(
        id=id,
        rowModelType="infinite",
        columnDefs=definitions,
        getRowId="'' + params.data.id",
        dashGridOptions=OPTIONS,
        className="grid",
        style={"height": None},
    )
    return found


def _definition(column: Column) -> dict[str, Any]:
    found: dict[str, Any] = {
        "field": column.field,
        "headerName": column.title,
        "width": column.width,
    }
    if column.style == "name":
        return found | {"flex": 1, "minWidth": 260, "tooltipField": "whole_name"}
    if column.style == "text":
        return found | {"tooltipField": column.field, "sortingOrder": ["asc", "desc"]}
    # The formatters are those of assets/format.mjs.
    formatter = {"function": f"{column.style}(params.value)"}
    return found | {
        "type": "rightAligned",
        "valueFormatter": formatter,
        "sortingOrder": ["desc", "asc"],
    }


def requested(asked: dict[str, Any], fields: list[str], default: str = "") -> Request:
    sorts = [sort for sort in asked.get("sortModel") or [] if sort["colId"] in fields]
    rows = slice(asked["startRow"], min(asked["endRow"], asked["startRow"] + PAGE))
    if not sorts:
        return Request(rows, default, False)
    return Request(rows, sorts[0]["colId"], sorts[0]["sort"] == "desc")


def in_order(table: pa.Table, page: Request) -> pa.Table:
    order = "descending" if page.descending else "ascending"
    return table.sort_by([(page.sort_by, order)]) if page.sort_by else table
