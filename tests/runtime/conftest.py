import pytest

import streamscope
from tests.reading import rows

# Round figures, so that the expected times can be worked out by hand.
PLAIN = """
based_on = "s60"
call_ns = 1
launch_latency_ns = 0
gap_ns = 0
kernel_start_ns = 1000
copy_start_ns = 1000
memory_gb_s = 100
core_gb_s = 100
tflops = { fp16 = 24 }
upload_gb_s = 10
download_gb_s = 10
pageable_upload_gb_s = 5
staging_chunk_ns = 100
pageable_call_ns = 0
peer_gb_s = 20
partial_line_ns = 0
"""


@pytest.fixture
def simulate(write):
    """Runs a function on the plain device, with some figures changed, and gives its profile."""

    def simulate(program, figures="", **choices):
        changed = {line.split(" = ")[0] for line in figures.splitlines()}
        kept = [line for line in PLAIN.splitlines() if line.split(" = ")[0] not in changed]
        device = write("\n".join([*kept, figures]), "plain.toml")
        with streamscope.record(device, **{"activities": "all"} | choices) as run:
            program()
        return run.profile

    return simulate


@pytest.fixture
def times(simulate):
    """The start and end of each piece of device work by name, in whole microseconds."""

    def times(program, figures=""):
        work = [row for row in rows(simulate(program, figures)) if row["lane"]["role"] == "stream"]
        return {
            row["name"].split(" (")[0].removeprefix("Memcpy "): (
                round(row["start_ns"] / 1000),
                round((row["start_ns"] + row["duration_ns"]) / 1000),
            )
            for row in work
        }

    return times
