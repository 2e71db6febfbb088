"""Importing a large CSV table beside pandas, and exporting the tree CSV beside the flat one."""

import sys

from benchmarks.ascend_folder import write_kernel_details
from benchmarks.measure import (
    STREAMSCOPE,
    Bench,
    Figure,
    in_turn,
    median,
    megabytes,
    report,
    seconds,
)

ROWS = 1_000_000
STREAMS = 2000


def kernel_details(bench: Bench) -> None:
    file, peer = (
        write_kernel_details(ROWS, bench.scratch / "kernel_details.csv"),
        "`pandas.read_csv`",
    )
    read = (sys.executable, "-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", file)
    ours, theirs = in_turn(
        lambda: seconds(STREAMSCOPE, "import", file, "-o", bench.afresh()), lambda: seconds(*read)
    )
    report("Import of a million-row `kernel_details.csv`", ours, Figure(theirs, "s", peer), ratio=2)
    memory = megabytes(STREAMSCOPE, "import", file, "-o", bench.afresh())
    report("Its peak memory", memory, Figure(megabytes(*read), "MB", peer), most=2000)
    file.unlink()


def tree_export(bench: Bench) -> None:
    file = write_kernel_details(10 * STREAMS, bench.scratch / "streams.csv", STREAMS)
    export = (STREAMSCOPE, "export", "--force-overwrite", file, "-o")
    seconds(*export, bench.scratch / "flat.csv")  # fills the cache
    flat = Figure(median(lambda: seconds(*export, bench.scratch / "flat.csv")), "s", "flat CSV")
    tree = median(lambda: seconds(*export, bench.scratch / "streams.tree.csv"))
    report(f"Tree CSV of {STREAMS:,} streams, cached", tree, flat, ratio=2)
