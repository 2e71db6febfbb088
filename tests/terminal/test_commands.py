import json

import pytest

from tests import traces
from tests.traces import span


def test_import_then_summary_and_export(command, write, tmp_path):
    write(traces.kineto())
    assert command("import", "trace.json", "-o", "saved").returncode == 0
    assert json.loads(command("summary", "saved", "--json").stdout)["kernel_ns"] == 50_000
    assert command("export", "saved", "--format", "flat-csv", "-o", "flat.csv").returncode == 0
    assert len((tmp_path / "flat.csv").read_text().splitlines()) == 15


def test_the_report_goes_to_output_and_notices_to_error(command, write):
    write(json.dumps([span("[bold]k\x1b[2J", 0, 47.47, cat="kernel"), span("cut", 0, 1)])[:-9])
    done = command("summary", "trace.json")
    assert "[bold]k\ufffd[2J" in done.stdout
    assert "47.5 µs" in done.stdout
    assert (done.returncode, done.stderr.count("warning: The file is cut short")) == (0, 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["summary", "missing.json"], "missing.json does not exist"),
        (["missing.json"], "missing.json does not exist"),
        (["export", "trace.json", "-o", "trace.json", "--force"], "is the input"),
        (["export", "trace.json", "-o", "mine.csv"], "--force-overwrite"),
        (["import", "trace.json", "-o", ".", "--force"], "not a saved profile"),
    ],
)
def test_a_failure_is_one_line_and_loses_nothing(command, write, words, message):
    files = [write(traces.kineto()), write("mine", "mine.csv")]
    before = [file.read_bytes() for file in files]
    done = command(*words)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert message in done.stderr
    assert [file.read_bytes() for file in files] == before
