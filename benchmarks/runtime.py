"""Recording many launches: `python -m benchmarks.runtime`."""

import tempfile
from pathlib import Path

from benchmarks.measure import STREAMSCOPE, process, report

PROGRAM = """
import sys
from streamscope import runtime as rt

streams, x = [rt.Stream() for _ in range(4)], rt.malloc((1024, 1024), "fp16")
for at in range(int(sys.argv[1])):
    rt.launch(f"kernel {at % 50}", {"x": x, "at": at}, grid=1, flops=4e8, bytes=x.nbytes,
              stream=streams[at % 4])
"""


def main(scratch: Path) -> None:
    script = scratch / "launches.py"
    script.write_text(PROGRAM)
    few, many = (
        process(STREAMSCOPE, "run", "-o", scratch / count, script, count)
        for count in ("100000", "1000000")
    )
    report("1,000,000 launches", many.seconds, few.seconds, "s", "100,000 launches")
    report("Their peak memory", many.megabytes, few.megabytes, "MB", "100,000 launches")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
