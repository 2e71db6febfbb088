"""Serves exports as downloads, streamed as they are made."""

import re
from urllib.parse import quote, urlsplit

from flask import Blueprint, Response, abort, request

from streamscope.profiler.exports.formats import FORMATS, table_csv
from streamscope.profiler.tables.profile import Profile
from streamscope.profiler.tables.row_order import take_rows
from streamscope.views.dashboard import grids, selections
from streamscope.views.dashboard.reports import FILTER_PREFIX, analysed
from streamscope.views.dashboard.view import View, query_in
from streamscope.views.dashboard.workspace import workspace
from streamscope.views.report import document

routes = Blueprint("downloads", __name__)


@routes.get("/api/<key>/export/<name>")
def download(key: str, name: str) -> Response:
    profile = workspace().profile(key)
    format = FORMATS.get(name) or abort(404)
    parts = format.stream(profile, selections.selection(profile, request.args))
    ending = "-selection" * selections.is_partial(request.args) + format.suffix
    return Response(parts, mimetype=format.media_type, headers=_named(profile, ending))


@routes.get("/api/<key>/table/<name>")
def download_table(key: str, name: str) -> Response:
    """Return an analysis as CSV, filtered and sorted as its grid is."""
    options = {option: text for option, text in request.args.items() if option != "token"}
    sort_by, descending = options.pop("sort", ""), options.pop("order", "") == "descending"
    filters = {
        option.removeprefix(FILTER_PREFIX): options.pop(option)
        for option in list(options)
        if option.startswith(FILTER_PREFIX)
    }
    profile, table = workspace().profile(key), analysed(key, name, **options)
    order = grids.arranged(profile.arrays, table, filters, sort_by, descending)
    other = workspace().profile(options["other"]) if options.get("other") else None
    batches = (take_rows(table, order[rows]) for rows in profile.arrays.batches(len(order)))
    parts = table_csv(batches, profile, other)
    return Response(parts, mimetype="text/csv", headers=_named(profile, f"-{name}.csv"))


@routes.get("/api/<key>/report")
def download_report(key: str) -> Response:
    view = View(key, "overview", query_in(urlsplit(request.url).query))
    headers = _named(view.run, "-report.html")
    return Response(document.profile_report(view), mimetype="text/html", headers=headers)


@routes.get("/api/<key>/comparison")
def download_comparison(key: str) -> Response:
    view = View(key, "compare", query_in(urlsplit(request.url).query))
    headers = _named(view.run, "-comparison.html")
    return Response(document.comparison_report(view), mimetype="text/html", headers=headers)


def _named(profile: Profile, ending: str) -> dict[str, str]:
    stem = re.sub(r"(\.(json|gz|xz|zst|zip|tar|tgz|trace|pt|csv))+$", "", profile.metadata.name)
    stem = re.sub(r"[^\w.-]+", "_", stem).strip("._")[:100] or "profile"
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(stem + ending)}"}
