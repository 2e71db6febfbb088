import csv
import io

import pytest

import streamscope
from streamscope import analyse
from tests import traces
from tests.vendor_files import KERNEL_DETAILS, OPERATOR_MEMORY, PIPE_STATISTIC, PIPE_UTILIZATION


def rewritten(text, separator, cell=str):
    out = io.StringIO()
    rows = csv.reader(io.StringIO(text))
    csv.writer(out, delimiter=separator).writerows([map(cell, row) for row in rows])
    return out.getvalue()


def with_header(text, change):
    header, body = text.split("\n", 1)
    return f"{change(header)}\n{body}"


SAVED_AS = {
    "semicolons and decimal commas": lambda text: rewritten(
        text, ";", lambda cell: cell.replace(".", ",")
    ),
    "tabs in UTF-16": lambda text: rewritten(text, "\t").encode("utf-16"),
    "a mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "capitals": lambda text: with_header(text, str.upper),
    "a title and blank rows": lambda text: "Run 7, Tuesday\n\n" + text.replace("\n", "\n,,\n\n"),
}
TABLES = {
    "pipes": PIPE_UTILIZATION,
    "imbalance": PIPE_STATISTIC,
    "kernels": KERNEL_DETAILS,
    "live-at-peak": OPERATOR_MEMORY,
}


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("analysis", TABLES)
def test_a_table_reads_the_same_however_it_was_saved(load, way, analysis):
    clean = analyse(load(TABLES[analysis], "a/t.csv"), analysis)
    assert len(clean)
    assert analyse(load(SAVED_AS[way](TABLES[analysis]), "b/t.csv"), analysis) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PIPE_UTILIZATION.replace("8.25", "fast"), "line 2: aic_mte2_time.us. is 'fast'"),
        (PIPE_UTILIZATION.replace("8.25", "8,25"), "more cells than the header"),
        (PIPE_UTILIZATION.splitlines()[0], "a header but no rows"),
        ("Pipe;Duration(us);Cycle\nTotal;1,234;5\n", "a decimal or a thousands mark"),
        ("a,b\n1,2\n", "no table that Streamscope reads"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(load, text, cause):
    with pytest.raises(streamscope.StreamscopeError, match=cause):
        load(text, "t.csv")


def test_kernel_details_join_their_trace_by_start_time(write):
    write(KERNEL_DETAILS, "kernel_details.csv")
    profile = streamscope.load(write(traces.ascend(), "trace_view.json"))
    row = analyse(profile, "kernels", by="shape").to_pylist()[0]
    assert (row["name"], row["core"], row["cube_use"]) == ("MatMulV2", "AI_CORE", 0.2)
    assert "64" in row["inputs"]
    assert "1 row is not in the trace" in profile.notices["message"][-1].as_py()


def test_tasks_that_start_at_once_get_their_own_rows(write):
    start = "1767225600000020.001"
    twin = traces.span("Sort", start, 5.5, 921_763, 3, args={"Task Type": "AI_CPU"})
    write(KERNEL_DETAILS.replace("0,2,Sort", "0,3,Sort").replace("30.000", "20.001"), "op.csv")
    profile = streamscope.load(write([*traces.ascend(), twin], "trace_view.json"))
    rows = analyse(profile, "kernels").to_pylist()
    assert [(row["name"], row["core"]) for row in rows[:2]] == [
        ("Sort", "AI_CPU"),
        ("MatMulV2", "AI_CORE"),
    ]


def test_times_kept_as_text_among_decimal_commas(load):
    text = (
        "Name;Size(KB);Allocation Time(us);Release Time(us);Device Type\n"
        "a;1,5;1767225600000010.5\t;1767225600000040.25\t;NPU:0\n"
    )
    rows = load(text, "operator_memory.csv").allocations
    assert rows.select(["time_ns", "bytes"]).to_pydict() == {
        "time_ns": [0, 29_750],
        "bytes": [1536, -1536],
    }


def test_a_total_row_that_a_spreadsheet_added_is_no_kernel(load):
    text = "Type,Name,Start Time(us),Duration(us)\nCast,a,1,2\nCast,b,5,3\nTotal,,,5\n"
    assert load(text, "kernel_details.csv").slices["duration_ns"].to_pylist() == [2000, 3000]
