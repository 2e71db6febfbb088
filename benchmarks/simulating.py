"""A large kernel model, and a program with many launches."""

import sys

from benchmarks.measure import STREAMSCOPE, Bench, Figure, median, megabytes, report, seconds

PROGRAM = """
import sys
from streamscope import runtime as rt

streams, x = [rt.Stream() for _ in range(4)], rt.malloc((1024, 1024), "fp16")
for at in range(int(sys.argv[1])):
    rt.launch(f"kernel {at % 50}", {"x": x, "at": at}, grid=1, flops=4e8, bytes=x.nbytes,
              stream=streams[at % 4])
"""


def model(bench: Bench) -> None:
    if not bench.model:
        return
    (folder := bench.scratch / "model").mkdir()
    script = bench.model.absolute()
    ours = median(lambda: seconds(STREAMSCOPE, "run", script, folder=folder))
    tool = (sys.executable, "-m", "json.tool", next(folder.rglob("trace.json")), "/dev/null")
    peer = Figure(median(lambda: seconds(*tool)), "s", "`json.tool` on its trace")
    report("A large msKPP model", ours, peer, ratio=2)


def launches(bench: Bench) -> None:
    script, peer = bench.scratch / "launches.py", "100,000 launches"
    script.write_text(PROGRAM)
    (few_s, many_s), (few_mb, many_mb) = (
        [
            measure(STREAMSCOPE, "run", "-o", bench.afresh(), script, n)
            for n in ("100000", "1000000")
        ]
        for measure in (seconds, megabytes)
    )
    report("Recording 1,000,000 launches", many_s, Figure(few_s, "s", peer), ratio=11)
    report("Its peak memory", many_mb, Figure(few_mb, "MB", peer), most=1000)
