"""Exports as downloads, streamed as they are made."""

import re
from urllib.parse import quote

from flask import Blueprint, Response, abort, request

from profiler.formats.exports import FORMATS
from views.dashboard import chosen
from views.dashboard.workspace import workspace

routes = Blueprint("downloads", __name__)


@routes.get("/api/<key>/export/<name>")
def download(key: str, name: str) -> Response:
    profile = workspace().profile(key)
    format = FORMATS.get(name) or abort(404)
    asked = chosen.parsed(request.args.to_dict())
    parts = format.stream(profile, chosen.selection(profile, asked))
    stem = re.sub(r"(\.(json|gz|xz|trace|pt))+$", "", profile.metadata.name)
    stem = re.sub(r"[^\w.-]+", "_", stem).strip("._")[:100] or "profile"
    file = f"{stem}{'' if asked == chosen.Chosen() else '-selection'}{format.suffix}"
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file)}"}
    return Response(parts, mimetype=format.media_type, headers=headers)
