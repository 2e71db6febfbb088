"""A long kernel table that is converted in parts gives what the whole table does."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamscope
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.loading import cache
from streamscope.profiler.loading.open import open_paths
from streamscope.profiler.readers.csv_tables import csv_parts
from streamscope.profiler.readers.csv_tables.cell_members import number_members
from streamscope.profiler.tables import saved
from streamscope.profiler.tables.profile import tables

HEADER = "Name,Stream ID,Start Time(us),Duration(us),Shapes,aiv_vec_time(us),aiv_vec_ratio,cycles"
COUNT = 200


def lines():
    return [
        f'和{at % 7},{at % 3},{1736408883000000 + 50 * at}.125\t,{at}.250,"""{at},8""",'
        f"{at / 8},{at % 9 / 8},{at * 900}"
        for at in range(COUNT)
    ]


def with_cell(column, cell, row=150):
    changed = lines()
    before, shapes, after = changed[row].split('"""')
    cells = [*before.split(",")[:-1], f'"""{shapes}"""', *after.split(",")[1:]]
    cells[HEADER.split(",").index(column)] = cell
    changed[row] = ",".join(cells)
    return changed


def text(rows, end="\n"):
    return end.join([HEADER, *rows, ""])


# Each case says whether its parts can be read on their own.
CASES = {
    "clean": (text(lines()), True),
    "Windows line ends": (text(lines(), "\r\n"), True),
    "a title and empty last lines": (f"Run 1\n{text(lines())}" + "\n" * 300, True),
    "a missing number": (text(with_cell("aiv_vec_time(us)", "N/A")), True),
    "an exponent": (text(with_cell("aiv_vec_ratio", "1E-05")), True),
    "no duration": (text(with_cell("Duration(us)", "")), True),
    "a rounded time": (text(with_cell("Start Time(us)", "1.73641E+15")), True),
    "a backslash": (text(with_cell("Shapes", "a\\b")), True),
    "an infinite number": (text(with_cell("aiv_vec_ratio", "inf")), True),
    "a percentage": (text(with_cell("aiv_vec_ratio", "12%")), True),
    "thousands": (text(with_cell("cycles", '"1,234,567"')), True),
    "a line break in a cell": (text(with_cell("Shapes", '"1\n2"')), False),
    "an empty row": (text([*lines()[:99], "", *lines()[99:]]), False),
    "a repeated header": (text([*lines()[:99], HEADER, *lines()[99:]]), False),
    "a total": (text([*lines(), "Total,1,2,3,4,5,6,7"]), True),
    "a total and no duration": (
        text([*with_cell("Duration(us)", ""), "Total,1,2,3,4,5,6,7"]),
        True,
    ),
    "sums without a label": (text([*lines(), ",,,4975.0,,2487.5,,"]), True),
    "an early average": (text(["Average,,,99.75,,12.4,0.5,", *lines()]), False),
    "an early total": (text(["Total,1,2,3,4,5,6,7", *lines()]), False),
    "empty cells and a note at the end": (text([*lines(), ",,,,,,,", "", "Checked"]), True),
    "a last row that is cut short": (text(lines()) + '和1,2,1736408883100000.5,3,"""1,', True),
    "old Mac line ends": (text(lines(), "\r"), False),
    "GBK": (text(lines()).encode("gbk"), False),
}


@pytest.fixture
def in_parts(monkeypatch):
    """Return a function that switches to small parts. It returns the list of whole readings."""

    def switch():
        wholes, read_whole = [], csv_parts.read_concatenated
        monkeypatch.setattr(csv_parts, "PART_BYTES", 1000)
        monkeypatch.setattr(csv_parts, "ENDING_BYTES", 600)
        monkeypatch.setattr(csv_parts, "PART_ROWS", 16)
        monkeypatch.setattr(
            csv_parts, "read_concatenated", lambda *given: wholes.append(1) or read_whole(*given)
        )
        return wholes

    return switch


def content(profile):
    return {name: rows.to_pylist() for name, rows in tables(profile).items()}


@pytest.mark.parametrize("case", CASES)
def test_parts_give_what_the_whole_table_does(load, in_parts, case):
    table, is_regular = CASES[case]
    whole = content(load(table, "whole/kernel_details.csv"))
    wholes = in_parts()
    assert content(load(table, "parts/kernel_details.csv")) == whole
    assert (len(whole["slices"]), not wholes) == (COUNT, is_regular)


@pytest.mark.parametrize("after", [("x", "x"), ('5"', "x"), ("x", '"d\ne"')])
def test_the_ending_does_not_divide_a_cell_of_several_lines(load, in_parts, monkeypatch, after):
    notes = ["x"] * (COUNT - 3) + ['"a\nb\nc"', *after]
    table = "\n".join([f"{HEADER},Note", *map(",".join, zip(lines(), notes, strict=True))])
    whole = content(load(table, "whole/kernel_details.csv"))
    in_parts()
    after_cell = len(table.partition('c"')[2].encode())
    for size in range(after_cell - 2, after_cell + 10):
        monkeypatch.setattr(csv_parts, "ENDING_BYTES", size)
        assert content(load(table, f"{size}/kernel_details.csv")) == whole


def test_names_and_streams_that_repeat_only_late_are_still_the_same(load):
    rows = [f"k{at % 300},{at % 300},{10 * at},1" for at in range(600)]
    profile = load(
        "\n".join(["Name,Stream ID,Start Time(us),Duration(us)", *rows]), "kernel_details.csv"
    )
    assert len(profile.tracks) == 300
    assert streamscope.analyse(profile, "kernels")["calls"].to_pylist() == [2] * 300


def test_the_parts_report_their_progress(write, in_parts):
    in_parts()
    steps = []
    open_paths(
        [write(text(lines()), "kernel_details.csv")], lambda done, all: steps.append(done / all)
    )
    assert len(steps) > 10
    assert 0.9 < steps[-1] <= 1


def test_the_values_are_those_of_the_file(load, in_parts):
    in_parts()
    profile = load(text(lines()), "kernel_details.csv")
    assert json.loads(profile.arguments["json"][163].as_py()) == {
        "Stream ID": "1",
        "Shapes": "163,8",
        "aiv_vec_time(us)": 20.375,
        "aiv_vec_ratio": 0.125,
        "cycles": 146_700,
    }
    (row,) = (row for row in profile.pipe_totals.to_pylist() if row["core"] == "row 164")
    assert (row["kernel"], row["time_ns"], row["kernel_ns"]) == ("和2", 20_375, 163_250)


def test_points_between_thousands_are_not_taken_for_decimal_points(load, in_parts):
    in_parts()
    rows = [f"k;{100 * at};{'2,5' if at == 150 else 2};1.200" for at in range(COUNT)]
    table = "\n".join(["Name;Start Time(us);Duration(us);cycles", *rows])
    assert {*load(table, "kernel_details.csv").arguments["json"].to_pylist()} == {
        '{"cycles":1200.0}'
    }


@pytest.mark.parametrize("column", ["Duration(us)", "cycles"])
def test_a_bad_number_in_a_late_part_is_named_by_its_line(load, in_parts, column):
    in_parts()
    with pytest.raises(StreamscopeError, match=r"line 152: .* is 'soon', which is not a number"):
        load(text(with_cell(column, "soon")), "kernel_details.csv")


def test_the_slices_of_an_op_summary_number_their_rows_on(write, in_parts):
    wholes = in_parts()
    header = HEADER.replace("Name", "Op Name").replace("Start", "Task Start")
    header = header.replace("Duration", "Task Duration")
    for number, rows in enumerate((lines()[:120], lines()[120:])):
        file = write("\n".join([header, *rows]), f"job/op_summary_slice_{number}_20250109.csv")
    cores = streamscope.load(file.parent).pipe_totals["core"].to_pylist()
    assert (cores, wholes) == ([f"row {number}" for number in range(2, COUNT + 1)], [])


@pytest.mark.parametrize("case", ["clean", "an early total"])
def test_the_cache_keeps_no_file_that_it_does_not_need(load, in_parts, case):
    in_parts()
    load(CASES[case][0], "kernel_details.csv")
    (entry,) = cache.entries()
    listed = {saved.MANIFEST, *saved.read_manifest(entry).checksums}
    assert {file.name for file in entry.iterdir()} == listed
    assert len(saved.read(entry).pipe_totals) == COUNT - 1


THOUSANDTHS = st.integers(0, 1000) | st.integers(-(10**4), 10**7) | st.integers(0, 10**16)
NUMBERS = THOUSANDTHS.map(lambda count: count / 1000) | st.floats(-1e18, 1e18) | st.just(np.nan)


@given(st.lists(NUMBERS, min_size=1, max_size=5))
def test_a_number_is_written_exactly_unless_it_is_zero_or_missing(numbers):
    pieces = [piece.to_texts().to_pylist() for piece in number_members('"n"', np.array(numbers))]
    members = ["".join(piece[at] for piece in pieces) for at in range(len(numbers))]
    assert [json.loads(f"{{{member[1:]}}}") for member in members] == [
        {"n": number} if abs(number) > 0 else {} for number in numbers
    ]
