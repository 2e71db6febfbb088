"""Importing an Ascend folder beside Perfetto, and a database beside the same events as JSON."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks import perfetto
from benchmarks.ascend_folder import write_folder
from benchmarks.measure import (
    STREAMSCOPE,
    TURNS,
    Bench,
    Figure,
    in_turn,
    megabytes,
    report,
    seconds,
)

FOLDER_KERNELS = 20_000
TASKS = 1_000_000
_NAMES = 200
_TEXTS = [
    "launch",
    "KERNEL_AIVEC",
    "AI_VECTOR_CORE",
    "Add",
    '"32,4096;4096"',
    "FLOAT;FLOAT",
    "ND;ND",
]

# Every task is a kernel with shapes, and has a launch. Ids below `_NAMES` are kernels' names.
_TABLES = """
CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT {tasks})
    SELECT i, 1736410576000000000 + i * 20011 AS t FROM n;
CREATE TABLE TASK AS SELECT t + 9000 AS startNs, t + 12000 + i % 9973 AS endNs, 0 AS deviceId,
    i AS connectionId, i AS globalTaskId, {names} + 1 AS taskType, 4294967295 AS contextId,
    i % 4 AS streamId, i / 4 % 65536 AS taskId, 4294967295 AS modelId FROM n;
CREATE TABLE COMPUTE_TASK_INFO AS SELECT i % {names} AS name, i AS globalTaskId, 48 AS blockDim,
    0 AS mixBlockDim, {names} + 2 AS taskType, {names} + 3 AS opType, {names} + 4 AS inputShapes,
    {names} + 5 AS inputDataTypes, {names} + 6 AS inputFormats, {names} + 4 AS outputShapes,
    {names} + 5 AS outputDataTypes, {names} + 6 AS outputFormats FROM n;
CREATE TABLE CANN_API AS SELECT t AS startNs, t + 4000 AS endNs, 10000 AS type,
    500 * 4294967297 AS globalTid, i AS connectionId, {names} AS name FROM n;
"""
# The text form has no shapes in its trace. It has flows too, which are left out here.
_EVENTS = """
SELECT printf('{"name":"%s","pid":1,"tid":%d,"ts":"%d.%03d","dur":%.3f,"args":{"Model Id":%d,'
    || '"Task Type":"KERNEL_AIVEC","Physic Stream Id":%d,"Task Id":%d,"Subtask Id":%d,'
    || '"connection_id":%d},"ph":"X"},', value, streamId, startNs / 1000, startNs % 1000,
    (endNs - startNs) / 1e3, modelId, streamId, taskId, contextId, connectionId)
    FROM TASK JOIN COMPUTE_TASK_INFO USING (globalTaskId) JOIN STRING_IDS ON id = name
UNION ALL
SELECT printf('{"name":"Node@launch","pid":2,"tid":500,"ts":"%d.%03d","dur":%.3f,'
    || '"args":{"connection_id":%d},"ph":"X"},', startNs / 1000, startNs % 1000,
    (endNs - startNs) / 1e3, connectionId) FROM CANN_API
"""
_LAYERS = """{"name":"process_name","pid":1,"args":{"name":"Ascend Hardware"},"ph":"M"},
{"name":"process_name","pid":2,"args":{"name":"CANN"},"ph":"M"}]"""


def folder(bench: Bench) -> None:
    generated = bench.scratch / "ascend"
    source = bench.ascend or write_folder(FOLDER_KERNELS, generated)
    (trace,) = source.rglob("trace_view.json")
    ours, theirs = in_turn(
        lambda: seconds(STREAMSCOPE, "import", source, "-o", bench.afresh()),
        lambda: perfetto.opening(trace)[0],
    )
    peer = Figure(theirs, "s", "Perfetto on its trace alone")
    report("Import of an Ascend folder", ours, peer, ratio=0.3)
    shutil.rmtree(generated, ignore_errors=True)


def database(bench: Bench) -> None:
    file = write_database(TASKS, bench.scratch / "tasks.db")
    trace = write_trace(file, bench.scratch / "tasks.json")
    turns = [(_import(bench, file), _import(bench, trace)) for _ in range(TURNS)]
    (wall, cpu, memory), of_json = np.median(turns, axis=0)
    peer = "the same events as JSON"
    report("Import of an Ascend database", wall, Figure(of_json[0], "s", peer), ratio=1)
    report("Its CPU time", cpu, Figure(of_json[1], "s", peer), ratio=1)
    report("Its peak memory", memory, Figure(of_json[2], "MB", peer), most=1000)
    for done in (file, trace):
        done.unlink()

    larger, peer = write_database(10 * TASKS, bench.scratch / "larger.db"), "the database"
    _, tenfold_cpu, tenfold_memory = _import(bench, larger)
    report("CPU time for ten times the database", tenfold_cpu, Figure(cpu, "s", peer), ratio=12)
    report("Its peak memory", tenfold_memory, Figure(memory, "MB", peer), ratio=10)
    larger.unlink()


def _import(bench: Bench, file: Path) -> tuple[float, float, float]:
    """The seconds on the clock and on the cores, and the megabytes, of one import."""
    command = (STREAMSCOPE, "import", file, "-o", bench.afresh())
    before = os.times()
    memory = megabytes(*command)
    spent = os.times_result(np.subtract(os.times(), before).tolist())
    return spent.elapsed, spent.children_user + spent.children_system, memory


def write_database(tasks: int, target: Path) -> Path:
    texts = [f"aclnnAdd_AddAiCore_Add{number}" for number in range(_NAMES)] + _TEXTS
    with closing(sqlite3.connect(target)) as connection, connection:
        connection.executescript(_TABLES.format(tasks=tasks, names=_NAMES))
        connection.execute("CREATE TABLE STRING_IDS (id INTEGER PRIMARY KEY, value TEXT)")
        connection.executemany("INSERT INTO STRING_IDS VALUES (?, ?)", enumerate(texts))
    return target


def write_trace(source: Path, target: Path) -> Path:
    with closing(sqlite3.connect(source)) as connection, target.open("w") as file:
        file.write("[")
        file.writelines(event for (event,) in connection.execute(_EVENTS))
        file.write(_LAYERS)
    return target
