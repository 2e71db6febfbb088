"""Jobs of many ranks: the Overview's time, and the memory of each command and page.

`python -m benchmarks.many_ranks FOLDER PAGE` prints one page, for its memory to be measured.
"""

import json
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from flask import Flask
from plotly.io.json import to_json_plotly

from benchmarks import generated
from benchmarks.ascend_job import write_job
from benchmarks.measure import STREAMSCOPE, Bench, Figure, median, megabytes, report
from streamscope.profiler.analysis.intervals import extent
from streamscope.profiler.exports.formats import FORMATS
from streamscope.profiler.loading.open import Opened, open_paths
from streamscope.views.dashboard.deferred import draw_parts
from streamscope.views.dashboard.model_page.page import SECTIONS
from streamscope.views.dashboard.pages import PAGES
from streamscope.views.dashboard.timeline_page.routes import routes as timeline_routes
from streamscope.views.dashboard.view import Query, View, parsed
from streamscope.views.dashboard.workspace import Workspace

RANK_BYTES = 2_200_000  # the example, once


def overview(bench: Bench) -> None:
    def overview_s(count: int) -> float:
        folder = generated.ranks(count, RANK_BYTES, bench.scratch / "ranks")
        opened = open_paths([folder])
        shutil.rmtree(folder)

        def once() -> float:
            began = time.process_time()
            # A copy of a profile has none of its cached results.
            with _server(replace(opened, profile=replace(opened.profile))).app_context():
                PAGES["overview"].layout(View(opened.key, "overview", Query(step="1")))
            return time.process_time() - began

        return median(once)

    few = Figure(overview_s(13), "s", "13 ranks")
    report("Overview of one step, 130 ranks, CPU time", overview_s(130), few, ratio=12)


def memory(bench: Bench) -> None:
    _compare_peaks(
        bench, "ranks", partial(generated.ranks, rank_bytes=RANK_BYTES, with_collectives=True)
    )


def ascend_memory(bench: Bench) -> None:
    _compare_peaks(bench, "Ascend ranks", write_job)


def _compare_peaks(bench: Bench, ranks: str, write: Callable[..., Path]) -> None:
    few, many = (_peaks(bench, write(count, folder=bench.scratch / "ranks")) for count in (32, 256))
    for what, peak in many.items():
        peer = Figure(few[what], "MB", "32 ranks")
        report(f"Anonymous memory for 256 {ranks}: {what}", peak, peer, ratio=1.25)


def commands(folder: Path, out: Path) -> dict[str, list[str | Path]]:
    """Every command and page that takes a folder. The import fills the cache for the rest."""
    words: dict[str, list[str | Path]] = {
        "`import`, empty cache": ["import", folder, "-o", out],
        "`summary` of the saved job": ["summary", out],
        "`summary`": ["summary", folder],
        "`summary --table kernels`": ["summary", folder, "--table", "kernels"],
        "`compare`": ["compare", folder, folder],
        "`what-if`": ["what-if", folder, "--graphs"],
    }
    for name in (*FORMATS, "html"):
        words[f"`export`, {name}"] = ["export", folder, "--format", name, "-o", "-"]
    queries = {"model": [f"show={name}" for name in SECTIONS], "what-if": ["change=graphs"]}
    return {what: [STREAMSCOPE, *rest] for what, rest in words.items()} | {
        f"page `{url}`": [sys.executable, "-m", "benchmarks.many_ranks", folder, url]
        for page in PAGES
        for url in [f"{page}?{query}" for query in queries.get(page, [])] or [page]
    }


def _peaks(bench: Bench, folder: Path) -> dict[str, float]:
    peaks = {
        what: megabytes(*command, with_files=False)
        for what, command in commands(folder, bench.afresh()).items()
    }
    shutil.rmtree(folder)
    return peaks


def _server(opened: Opened) -> Flask:
    """A server with the profile open twice, so that there is one to compare with."""
    server = Flask(__name__)
    server.register_blueprint(timeline_routes)
    server.extensions["workspace"] = workspace = Workspace()
    workspace.hold(opened)
    workspace.hold(replace(opened, key="other", profile=replace(opened.profile)))
    return server


def _answers(opened: Opened, url: str) -> Iterator[str]:
    """What a browser is sent for a page: its layout, and then what that asks for."""
    server = _server(opened)
    with server.app_context():
        view = parsed(f"/p/{opened.key}/{url}")
        assert view
        if not PAGES[view.page].has_data(opened.profile):
            return
        yield (layout := to_json_plotly(PAGES[view.page].layout(view)))
        ids = re.findall(r'\{"deferred":".*?[^\\]"\}', layout)
        yield to_json_plotly(draw_parts(list(map(json.loads, ids))))
    if view.page == "timeline":
        client, api = server.test_client(), f"/api/{opened.key}"
        first_screen = {
            "lanes": [f"t{track}" for track in range(len(opened.profile.tracks))[:20]],
            "start": 0,
            "step": extent(opened.profile)[1] / 2000,
            "buckets": 2000,
        }
        for answer in (
            client.get(f"{api}/layout"),
            client.post(f"{api}/window", json=first_screen),
            client.get(f"{api}/search?text=gemm"),
            client.get(f"{api}/place/100"),
        ):
            assert answer.status_code == 200, answer.status
            yield answer.data.decode(errors="replace")


if __name__ == "__main__":
    sys.stdout.writelines(_answers(open_paths([Path(sys.argv[1])]), sys.argv[2]))
