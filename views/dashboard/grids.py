"""Makes grids: tables that stay on the server and reach the browser one page at a time."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import dash_ag_grid as dag
import numpy as np
import pyarrow as pa
from dash.development.base_component import Component

from streamscope.profiler.analysis.events import contains_text, with_short_names
from streamscope.profiler.analysis.results import Column, Row
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.tables.columns import Array, contiguous
from streamscope.profiler.tables.long_arrays import Arrays
from streamscope.profiler.tables.row_order import sorted_rows
from streamscope.views import cells

PAGE = 200
SAMPLE = 50  # the rows that the columns' widths are fitted to
_OPTIONS = {
    "cacheBlockSize": PAGE,
    "maxBlocksInCache": 20,
    "rowHeight": 24,
    "headerHeight": 26,
    "tooltipShowDelay": 400,
    "rowSelection": {"mode": "singleRow", "checkboxes": False, "enableClickSelection": True},
}
_CONTAINS = {"filterOptions": ["contains"], "maxNumConditions": 1}
_LONG_TEXT = 40  # characters; a column with such text takes the width that is left


class Request(NamedTuple):
    """The rows that a grid asks for."""

    rows: slice
    sort_by: str
    descending: bool
    filters: dict[str, str]


def grid(
    id: str | dict[str, str],
    columns: Sequence[Column],
    sample: pa.Table,
    visible_rows: int | None = None,
    filters: bool = True,
    sort_by: str = "",
) -> Component:
    """Return a grid whose widths fit the first rows of `sample`. A callback gives it `response`s.

    Without `visible_rows`, the style sheet sets its height.
    """
    rows = sample[:SAMPLE].to_pylist()
    definitions = [
        _definition(number, column, rows, filters)
        | ({"initialSort": "asc"} if column.name == sort_by else {})
        for number, column in enumerate(columns)
    ]
    component: Component = dag.AgGrid(
        id=id,
        rowModelType="infinite",
        columnDefs=definitions,
        getRowId="params.data.id",
        dashGridOptions=_OPTIONS,
        className="grid",
        style={"height": visible_rows and 24 * visible_rows + 44},
        # The browser tab remembers how each grid was sorted and filtered, for Back and a reload.
        persistence=True,
        persistence_type="session",
        persisted_props=["columnState", "filterModel"],
    )
    return component


def _definition(number: int, column: Column, rows: list[Row], filters: bool) -> dict[str, Any]:
    longest = max((len(cells.cell(row, column)) for row in rows), default=0)
    width = max(7 * longest + 24, 7 * len(column.title) + 36, 72)
    definition: dict[str, Any] = {
        "field": f"c{number}",
        "colId": column.name,
        "headerName": column.title,
        "tooltipField": f"t{number}",
    }
    if cells.is_number(column):
        definition |= {"type": "rightAligned", "sortingOrder": ["desc", "asc", None]}
    elif filters:
        width += 20  # for the filter's button
        definition |= {"filter": True, "filterParams": _CONTAINS}
    if column.unit == "name" or longest > _LONG_TEXT:
        return definition | {"flex": 1, "minWidth": min(width, 280)}
    return definition | {"width": width}


def requested(request: dict[str, Any], names: Sequence[str], default_sort: str = "") -> Request:
    """Read AG Grid's `getRowsRequest`, for a grid with these columns."""
    rows = slice(request["startRow"], min(request["endRow"], request["startRow"] + PAGE))
    filters = {name: test["filter"] for name, test in (request.get("filterModel") or {}).items()}
    sorts = [sort for sort in request.get("sortModel") or [] if sort["colId"] in names]
    if not sorts:
        return Request(rows, default_sort, False, filters)
    return Request(rows, sorts[0]["colId"], sorts[0]["sort"] == "desc", filters)


def response(
    columns: Sequence[Column], rows: list[Row], ids: Iterable[object], total: int
) -> dict[str, Any]:
    """Return a page of rows as text. A click on a row reports its id, in `cellClicked`."""
    page = []
    for row, row_id in zip(rows, ids, strict=True):
        texts = {"id": str(row_id)}
        for number, column in enumerate(columns):
            texts[f"c{number}"] = cells.cell(row, column)
            texts[f"t{number}"] = cells.in_full(row, column)
        page.append(texts)
    return {"rowData": page, "rowCount": total}


def arranged(
    arrays: Arrays, table: pa.Table, filters: Mapping[str, str], sort_by: str, descending: bool
) -> Array:
    """Return the positions of the rows in which each filtered column contains its text, sorted."""
    for name in filter(None, [*filters, sort_by]):
        if name not in table.column_names:
            raise StreamscopeError(f"This table has no column {name!r}.")

    def passing(batch: slice) -> Array:
        passes = np.ones(batch.stop - batch.start, bool)
        for name, text in filters.items():
            passes &= contains_text(with_short_names(contiguous(table[name][batch])), text)
        return batch.start + np.flatnonzero(passes)

    rows = arrays.in_batches(len(table), passing)
    return sorted_rows(arrays, table[sort_by], rows, descending) if sort_by else rows
