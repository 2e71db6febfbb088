"""The command starts the workers for a large trace before its own imports."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

import streamscope
from streamscope.profiler import workers
from streamscope.views.terminal.commands import cli
from streamscope.views.terminal.head_start import OTHER_COMMANDS, READING_COMMANDS, workers_needed
from tests.traces import span

SMALL_SHARE = 2**16
# The command, on a machine of two cores where a process is worth it for a small trace.
COMMAND = f"""
from streamscope.profiler import workers
workers.BYTES_PER_PROCESS, workers.cores = {SMALL_SHARE}, lambda: 2
from streamscope.__main__ import main
main()
"""


@pytest.fixture
def trace(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "BYTES_PER_PROCESS", SMALL_SHARE)
    monkeypatch.setattr(workers, "cores", lambda: 3)
    file = tmp_path / "capture" / "output" / "trace.json"
    file.parent.mkdir(parents=True)
    events = [span("work", at, 0.5, args={"x": "x" * 2000}) for at in range(5000)]
    file.write_text(json.dumps(events))
    return file


def started(*words):
    return subprocess.Popen(
        [sys.executable, "-c", COMMAND, *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    )


def test_one_large_trace_needs_workers_until_it_is_cached(trace):
    for words in (["import", trace, "-o", "out"], [trace], ["summary", trace.parent.parent]):
        assert workers_needed(list(map(str, words))) == 2
    streamscope.load(trace)
    assert workers_needed(["open", str(trace)]) == 0


def test_other_commands_and_inputs_need_none(trace):
    for words in ([], ["--help"], ["run", trace], ["import", trace.with_name("missing.json")]):
        assert workers_needed(list(map(str, words))) == 0
    trace.with_name("rank1.json").write_bytes(trace.read_bytes())
    assert workers_needed(["import", str(trace.parent)]) == 0


def test_a_command_is_never_taken_for_a_folder_of_its_name(trace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {command.name for command in cli.registered_commands}
    assert names == {*READING_COMMANDS, *OTHER_COMMANDS}
    for name in names:
        (tmp_path / name).symlink_to(trace.parent)
        assert workers_needed([name, "--device", "h100", "script.py"]) == 0


def test_the_head_start_comes_before_numpy_and_arrow():
    script = "import sys, streamscope.views.terminal.head_start; print({*sys.modules} & {'numpy'})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_early_workers_read_the_trace(trace, tmp_path):
    with started("import", trace, "-o", tmp_path / "out") as run:
        assert run.stdout.read() == f"Saved 5,000 slices to {tmp_path / 'out'}.\n"
    assert len(streamscope.load(tmp_path / "out").arguments["json"].chunks) >= 3


def test_workers_that_get_no_job_do_not_hold_the_command_up(trace):
    with started("import", trace, "--no-such-option") as run:
        assert "No such option" in (errors := run.stdout.read())
    assert "Warning" not in errors


def test_ctrl_c_while_the_workers_start_ends_all_quietly(trace):
    with started("open", trace, "--no-browser", "--port", "0") as run:
        command = psutil.Process(run.pid)
        while not any("numpy" in region.path for region in command.memory_maps()):
            assert run.poll() is None
        for process in (command, *command.children()):  # as a terminal does
            process.send_signal(signal.SIGINT)
        errors = run.stdout.read()  # it ends only when the workers have ended too
    assert not any(word in errors for word in ("Traceback", "Warning"))


def test_workers_that_were_not_needed_do_not_stay_beside_the_dashboard(trace):
    trace.with_name("rank1.json").write_text(json.dumps([span("small", 0, 1)]))
    with started("open", trace.parent, "--no-browser", "--port", "0") as run:
        next(line for line in run.stdout if "http://" in line)
        commands = [" ".join(child.cmdline()) for child in psutil.Process(run.pid).children()]
        run.terminate()
    assert [command for command in commands if "resource_tracker" not in command] == []
