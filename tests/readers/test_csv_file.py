"""Arrow's reading of a CSV file, held against the row-by-row reading and Python's own numbers."""

import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.readers.csv_tables.csv_file import read_csv
from streamscope.profiler.readers.csv_tables.csv_table import concatenate
from streamscope.profiler.readers.csv_tables.row_arguments import RowArguments


def table_of(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return read_csv(path, lambda names: "name" in names, "a table")


def content(path, text, encoding):
    try:
        table = table_of(path, text, encoding)
    except StreamscopeError as error:
        return str(error)
    return [table.texts(name) for name in table.names], table.log.notices()


PLAIN = ["a", "", " ", "1.5\t", "N/A", "Total", "Sum", "Name", "b", "\xa0和\u3000"]
QUOTED = ['"x,y"', ' "x,y"', '"""1,2"""', 'x"y', '"x\r\ny"', '"x"y', '"open']
CELLS = st.sampled_from(PLAIN + QUOTED)


@given(
    st.lists(st.lists(CELLS, min_size=3, max_size=3), max_size=3),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_a_file_reads_the_same_through_arrow_and_row_by_row(tmp_path_factory, rows, end, encoding):
    path = tmp_path_factory.getbasetemp() / "either-way.csv"
    text = end.join(["第一次", "Name,b,c", *map(",".join, rows)])
    assert content(path, text, encoding) == content(path, text, "utf-16")


def test_every_spelling_of_a_number_in_one_column(tmp_path):
    spellings = {
        "0.25": 0.25, "-7": -7, "+5": 5, "5.": 5, ".5": 0.5, "1e-05": 1e-5, "1E-999": 0,
        "1 234.5": 1234.5, "12%": 0.12, "N/A": None, "inf": None, "": None,
    }  # fmt: skip
    rows = "".join(f"k,x,{cell}\n" for cell in spellings)
    table = table_of(tmp_path / "t.csv", f"Name,Type,ratio\n{rows}{rows}")
    assert table.numbers("ratio") == 2 * list(spellings.values())
    assert [(notice.code, notice.count) for notice in table.log.notices()] == [
        ("infinite-value", 2)
    ]


def test_a_bad_number_is_named_by_its_own_file_and_line(tmp_path):
    first = table_of(tmp_path / "a.csv", "Name,Time(us)\nk,1.5\nk,2.5\n")
    second = table_of(tmp_path / "b.csv", "A title\nName,Time(us)\nk,1.5\n\n\nk,soon\nk,late\n")
    with pytest.raises(StreamscopeError, match=r"b\.csv, line 6: Time\(us\) is 'soon', which"):
        concatenate([first, second]).floats("time(us)")


def test_a_row_joins_its_tasks_arguments_and_the_task_wins(tmp_path):
    text = 'Name,Block Dim,Shapes,mac_ratio\nk,32,"""a\\b""c""",0.5\nk,N/A,,0.0\n'
    cells = RowArguments(table_of(tmp_path / "t.csv", text), leave_out=("name",))
    tasks = ["{}", "{ }", '{"Task Id": 4}', '{"Block Dim": 8}', '{"Block\\u0020Dim": 8}']
    for row, own in enumerate([{"Block Dim": "32", "Shapes": 'a\\b"c', "mac_ratio": 0.5}, {}]):
        joined = cells.added_to(pa.array(tasks), np.full(len(tasks), row)).to_pylist()
        assert [json.loads(text, object_pairs_hook=list) for text in joined] == [
            list((own | json.loads(task)).items()) for task in tasks
        ]


@pytest.mark.parametrize("row", [",-,-", "N/A,n/a,", "-,-,-"])
def test_a_row_of_missing_values_is_blank(tmp_path, row):
    text = f"Name,b,c\n{row}\nx,1,N/A\n"
    assert content(tmp_path / "t.csv", text, "utf-8") == ([["x"], ["1"], [None]], [])


def test_pipe_columns_that_were_retyped_as_words_are_read(load):
    header = "Name,Start Time(us),Duration(us),AIV Time (us),Aiv Vec Time(Us),Aiv Vec Ratio"
    profile = load(f"{header}\nadd,10,8,6.5,1.3,0.2\n", "kernel_details.csv")
    assert profile.pipe_totals.select(["side", "time_ns", "ratio"]).to_pylist() == [
        {"side": "vector", "time_ns": 6500, "ratio": None},
        {"side": "vector", "time_ns": 1300, "ratio": 0.2},
    ]


@pytest.mark.parametrize("label", ["", "Sum", "AVERAGE", "小计"])
@pytest.mark.parametrize(
    ("file", "rows", "sums", "table"),
    [
        (
            "kernel_details.csv",
            "Step Id,Name,Start Time(us),Duration(us),Wait Time(us)\n,Sum,10,2,1\n1,,20,3,8",
            ",{},,5,9",
            "slices",
        ),
        (
            "PipeUtilization.csv",
            "block_id,sub_block_id,aiv_time(us),aiv_vec_time(us)\n0,vector0,4,1\n1,vector0,4,2",
            "{},,8,3",
            "pipe_totals",
        ),
        (
            "operator_memory.csv",
            "Name,Size(KB),Allocation Time(us),Release Time(us),Duration(us)\n,4,,9,\nadd,2,5,8,3",
            "{},6,,,3",
            "allocations",
        ),
    ],
)
def test_a_row_of_sums_is_left_out_whatever_its_label(load, file, rows, sums, table, label):
    clean = load(rows, f"clean/{file}")
    summed = load(f"{rows}\n{sums.format(label)}", f"summed/clean/{file}")
    assert getattr(summed, table) == getattr(clean, table)
    assert len(getattr(clean, table)) >= 2
    assert summed.notices["code"].to_pylist() == ["total-row", *clean.notices["code"].to_pylist()]
