"""The built wheel, away from the checkout and among a user's own modules."""

import os
import subprocess
import sys
import sysconfig
import urllib.request
from pathlib import Path

from tests import traces

ROOT = Path(__file__).parents[2]


def test_the_wheel_serves_its_assets_from_a_folder_with_clashing_names(write, tmp_path):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, ROOT]
    subprocess.run(install, check=True)
    for name in ("app.py", "views/__init__.py", "profiler.py", "collectors.py"):
        write("raise SystemExit('the wrong module')", f"project/{name}")
    # -S leaves out the editable install, so only the wheel can answer.
    path = os.pathsep.join([".", str(site), sysconfig.get_path("purelib")])
    command = [
        sys.executable,
        "-S",
        site / "bin/streamscope",
        write(traces.kineto()),
        "--no-browser",
        "--port",
        "0",
    ]
    environment = os.environ | {"PYTHONPATH": path}
    with subprocess.Popen(
        command, cwd=tmp_path / "project", env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            page, token = server.stdout.readline().strip().split("?")
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for asset in (
                "timeline/timeline.mjs",
                "css/base.css",
                "examples/h100-pipeline.json.gz",
            ):
                with direct.open(f"{page.split('/p/')[0]}/assets/{asset}?{token}") as answer:
                    assert answer.read() == (ROOT / "assets" / asset).read_bytes()
        finally:
            server.terminate()
