"""`python -m benchmarks [TRACE] [--only PART ...]` prints the table of docs/performance.md."""

import argparse
import compileall
import os
import tempfile
from pathlib import Path

from benchmarks import (
    ascend,
    browsing,
    csv_tables,
    generated,
    importing,
    many_ranks,
    pytorch,
    replaying,
    simulating,
)
from benchmarks.measure import Bench

PARTS = {
    "import": importing.one_trace,
    "open": browsing.opening,
    "pages": browsing.pages,
    "roofline": browsing.roofline,
    "tenfold": importing.tenfold,
    "ranks": importing.ranks,
    "overview": many_ranks.overview,
    "ranks-memory": many_ranks.memory,
    "ascend-memory": many_ranks.ascend_memory,
    "ascend": ascend.folder,
    "csv": csv_tables.kernel_details,
    "tree": csv_tables.tree_export,
    "database": ascend.database,
    "what-if": replaying.what_if,
    "model": simulating.model,
    "launch": simulating.one_launch,
    "launches": simulating.launches,
    "triton": simulating.triton,
    "pytorch": pytorch.training,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", nargs="?", type=Path, help="from PyTorch; may be gzip or xz")
    parser.add_argument("--model", type=Path, help="a msKPP script that writes trace.json")
    parser.add_argument("--ascend", type=Path, help="a folder that torch_npu wrote for one rank")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    given = parser.parse_args()
    # As pip does. With PYTHONDONTWRITEBYTECODE set, a clone would compile them in every process.
    for folder in ("collectors", "profiler", "streamscope", "views"):
        compileall.compile_dir(Path(__file__).parents[1] / folder, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["STREAMSCOPE_CACHE_DIR"] = str(scratch / "cache")
        trace = generated.large(given.trace, scratch / "trace.json")
        print(f"{given.trace or 'A generated trace'}: {trace.stat().st_size / 1e6:,.0f} MB\n")
        print("| What | Streamscope | Peer | Ratio | Target |\n| --- | --- | --- | --- | --- |")
        bench = Bench(trace, given.model, scratch, given.ascend)
        for name in given.only:
            PARTS[name](bench)


main()
