"""Arrays in files against plain NumPy, and a job's results with each."""

import gzip
import inspect
import os
import tracemalloc
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamscope
from streamscope.profiler.analysis.communication.job import job_of
from streamscope.profiler.analysis.devices import devices
from streamscope.profiler.analysis.scope import EVERYTHING
from streamscope.profiler.catalogue import ANALYSES, analyse
from streamscope.profiler.exports.formats import FORMATS, export_all
from streamscope.profiler.readers.typed_tables.collectives import collectives
from streamscope.profiler.replay.dependencies import dependency_graph
from streamscope.profiler.tables import long_arrays, mapped_arrays, saved
from streamscope.profiler.tables import profile as profiles
from streamscope.profiler.tables.columns import is_among
from streamscope.profiler.tables.long_arrays import Arrays, ArraysInFiles
from streamscope.profiler.tables.mapped_arrays import is_mapped, mapped_zeros
from streamscope.profiler.tables.row_order import take_rows
from streamscope.profiler.timeline.layout import layout
from streamscope.profiler.timeline.search import matches
from streamscope.views.dashboard.grids import arranged
from tests import jobs
from tests.communication_files import write_job, write_text, write_trace
from tests.conftest import ROOT

WHOLE = st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1)


@pytest.fixture
def short_batches(monkeypatch):
    monkeypatch.setattr(long_arrays, "BATCH", 3)


@given(st.lists(st.tuples(WHOLE, st.floats(allow_nan=False), st.booleans()), min_size=1))
def test_sorting_in_files_is_numpys(short_batches, rows):
    keys = [np.array(key) for key in zip(*rows, strict=True)]
    for some in (keys, keys[::-1], keys[:1]):
        assert ArraysInFiles().lexsort(some).tolist() == np.lexsort(some).tolist()


@given(st.lists(st.integers(-1, 20)), st.lists(st.integers(-1, 12)))
def test_membership_in_files_is_numpys(short_batches, ids, others):
    ids, others = (ArraysInFiles().copy(np.array(values, int)) for values in (ids, others))
    assert is_among(ids, others).tolist() == np.isin(ids, others).tolist()


VALUES = st.sampled_from([WHOLE, st.floats(), st.booleans(), st.text("aBé", max_size=2)])


@given(VALUES.flatmap(lambda values: st.lists(values | st.none(), min_size=1)), st.booleans())
def test_a_sorted_grid_has_arrows_order(short_batches, values, descending):
    whole = pa.array(values, None if set(values) != {None} else pa.int64())
    table = pa.table({"value": pa.chunked_array([whole[:2], whole[2:]]), "row": range(len(values))})
    expected = table.sort_by([("value", "descending" if descending else "ascending")])
    for arrays in (Arrays(), ArraysInFiles()):
        order = arranged(arrays, table, {}, "value", descending)
        assert take_rows(table, order)["row"].to_pylist() == expected["row"].to_pylist()


def test_a_grid_is_filtered_in_batches(short_batches):
    table = pa.table({"name": ["add", None, "MUL", "mul", "sum", "mul"], "ns": [1, 2, 3, 5, 6, 4]})
    assert arranged(ArraysInFiles(), table, {"name": "mul"}, "ns", True).tolist() == [3, 5, 2]
    assert not len(take_rows(table, arranged(ArraysInFiles(), table, {"name": "x"}, "ns", True)))


@pytest.mark.parametrize("has_cache", [True, False])
def test_a_saved_job_is_not_read_into_memory(tmp_path, monkeypatch, write, has_cache):
    job = streamscope.load(jobs.write_job(tmp_path / "job", jobs.pipeline(0)))
    streamscope.save(job, tmp_path / "saved")
    monkeypatch.setattr(saved, "_LEAST_MAPPED", 0)
    if not has_cache:
        monkeypatch.setenv("STREAMSCOPE_CACHE_DIR", str(write("", "a file") / "cache"))
    tracemalloc.start()
    opened = saved.read(tmp_path / "saved")
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    files = list((tmp_path / "saved").glob("*.arrow"))
    assert (held < sum(file.stat().st_size for file in files)) == has_cache
    for file in files:
        file.write_bytes(b"")
    assert profiles.tables(opened) == profiles.tables(job)


def test_keeping_moves_arrays_through_containers():
    texts = pa.array(["a", None, "bc"] * 200)
    table = pa.table({"text": texts, "code": texts.dictionary_encode()})[5:]
    kept = ArraysInFiles().keep({"rank": [(np.arange(500), "name")], "table": table})
    ((values, name),) = kept["rank"]
    assert is_mapped(values)
    assert (values.tolist(), name) == (list(range(500)), "name")
    assert kept["table"].equals(table)
    assert not kept["table"]["text"].chunk(0).buffers()[2].is_mutable
    assert ArraysInFiles().keep(values) is values


def test_a_view_outlives_its_array_and_its_neighbours():
    before, values, after = (mapped_zeros(100_001, np.int64) for _ in range(3))
    values[:] = 7
    view = values[::-1]
    del before, values, after
    assert (view == 7).all()


def test_many_arrays_share_few_files():
    if not (listed := ROOT.joinpath("/proc/self/fd")).exists():
        pytest.skip("only Linux lists the open files")
    before = len(list(listed.iterdir()))
    held = [mapped_zeros(1000, np.int64) for _ in range(2000)]
    assert all(map(is_mapped, held))
    assert len(list(listed.iterdir())) <= before + 2


def test_arrays_stay_in_memory_without_a_cache(monkeypatch, write):
    monkeypatch.setenv("STREAMSCOPE_CACHE_DIR", str(write("", "a file") / "cache"))
    monkeypatch.delitem(mapped_arrays._files, os.getpid(), raising=False)
    values = mapped_zeros(3, np.int32)
    assert (values.tolist(), is_mapped(values)) == ([0, 0, 0], False)


@pytest.fixture(params=["with collectives", "a pipeline", "with operators and memory", "Ascend"])
def job(request, tmp_path, write):
    if request.param == "with collectives":
        ranks = jobs.data_parallel(0, slow_compute={1: 1.6}, loader={2: 9_000})
        return streamscope.load(jobs.write_job(tmp_path / "job", ranks))
    if request.param == "a pipeline":
        return streamscope.load(jobs.write_job(tmp_path / "job", jobs.pipeline(0)))
    if request.param == "Ascend":
        return streamscope.load(write_job(tmp_path / "job", write_trace, write_text))
    text = gzip.decompress((ROOT / "assets/examples/h100-training.json.gz").read_bytes()).lstrip()
    for rank in range(2):
        write(b'{"distributedInfo": {"rank": %d},' % rank + text[1:], f"job/{rank}.json")
    return streamscope.load(tmp_path / "job")


def results_of(job):
    """Return every analysis that needs no option, the exports, a timeline and a prediction."""
    results = {name: b"".join(export_all(job, format)) for name, format in FORMATS.items()}
    for name, analysis in ANALYSES.items():
        parameters = inspect.signature(analysis).parameters
        if "scope" in parameters and name != "simulation-ratios":
            other = {"other": job} if "other" in parameters else {}
            results[name] = analyse(job, name, **other).to_pylist()
    slow = list(devices(job))[1]
    changes = {"graphs": True, "no_sync": True, "host": 2, "pinned": 25, "straggler": slow}
    return results | {
        "what-if": streamscope.what_if(job, **changes).summary,
        "layout": layout(job, by_engine=True),
        "search": matches(job, "e").ids.tolist(),
    }


def test_a_job_in_files_has_the_same_results(job, monkeypatch):
    assert type(job.arrays) is Arrays
    expected = results_of(job)
    monkeypatch.setattr(profiles, "LARGE_JOB", 0)
    batch = min(len(job.slices) // 40, len(collectives(job)) // 3 or 2**14)
    monkeypatch.setattr(long_arrays, "BATCH", max(batch, 2))
    in_files = replace(job)
    for name, result in results_of(in_files).items():
        assert result == expected[name], name
    graph = dependency_graph(in_files)
    assert all(map(is_mapped, [profiles.ends(in_files), graph.measured, *graph.edges]))
    if matched := job_of(in_files, EVERYTHING):
        assert all(map(is_mapped, [matched.collective, matched.start, matched.wait]))
