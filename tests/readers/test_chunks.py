"""A trace that is read in parts, on several cores, equals the same read in one piece."""

import gzip
import json
import lzma

import pytest

from streamscope.profiler import workers
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.loading import cache
from streamscope.profiler.readers.chrome import chunks
from streamscope.profiler.tables import saved
from tests import traces
from tests.reading import links, rows, warnings
from tests.traces import span

COUNT = 3000
LOOKALIKE = {"inner": [{"ph": "X", "name": "not an event", "ts": 1}] * 20}


def text(args=lambda at: {"at": at}):
    events = [span(f"归约 {at % 7}", at, 0.5, tid=at % 3, args=args(at)) for at in range(COUNT)]
    return json.dumps({"traceEvents": events, "traceName": "last"}, ensure_ascii=False)


TEXTS = {
    "clean": (text(), COUNT),
    "objects that look like events": (text(lambda at: LOOKALIKE if at > 2000 else {}), COUNT),
    "a bad event": (text().replace('"at": 2500', '"at": inf'), COUNT),
    "cut short": (text().partition('"at": 2900')[0], 2900),
    "two documents": (text() + "\n" + text(), 2 * COUNT),
}


@pytest.mark.parametrize("case", TEXTS)
def test_parts_give_what_one_piece_does(load, in_parts, case):
    content, count = TEXTS[case]
    whole = load(content, "whole.json")
    in_parts()
    shared = load(content, "shared.json")
    assert len(shared.slices) == count
    assert len(shared.arguments["json"].chunks) > len(whole.arguments["json"].chunks)
    assert (rows(shared), warnings(shared)) == (rows(whole), warnings(whole))


def test_arguments_are_picked_from_every_part(load, monkeypatch):
    whole = load(traces.kineto(), "whole.json")
    monkeypatch.setattr(workers, "BYTES_PER_PROCESS", 1)
    monkeypatch.setattr(chunks, "CHUNK_SIZE", 400)
    monkeypatch.setattr(workers, "cores", lambda: 2)
    shared = load(traces.kineto(), "shared.json")
    assert len(shared.arguments["json"].chunks) > 3
    assert (rows(shared), links(shared)) == (rows(whole), links(whole))
    assert shared.allocations == whole.allocations


GZIPPED = gzip.compress(text().encode())
COMPRESSED = {
    "gzip": GZIPPED,
    "xz": lzma.compress(text().encode()),
    "several members": gzip.compress(text()[:999].encode()) + gzip.compress(text()[999:].encode()),
    "a bad event": gzip.compress(TEXTS["a bad event"][0].encode()),
    "cut short": GZIPPED[:-2000],
    "without its checksum": GZIPPED[:-4],
    "a tail of zeros": GZIPPED + bytes(4096),
    "text after it": GZIPPED + b"done",
    "one byte after it": GZIPPED + b"\n",
}


@pytest.fixture
def in_parts(monkeypatch):
    def switch():
        monkeypatch.setattr(workers, "BYTES_PER_PROCESS", 1)
        monkeypatch.setattr(chunks, "CHUNK_SIZE", 20_000)
        monkeypatch.setattr(workers, "cores", lambda: 2)

    return switch


@pytest.mark.parametrize("case", COMPRESSED)
def test_a_compressed_file_in_parts_gives_what_a_stream_does(load, in_parts, case):
    whole = load(COMPRESSED[case], "whole.json.gz")
    in_parts()
    shared = load(COMPRESSED[case], "shared.json.gz")
    assert (rows(shared), warnings(shared)) == (rows(whole), warnings(whole))
    is_sound = case in ("gzip", "xz", "several members", "a bad event")
    assert (len(shared.arguments["json"].chunks) > 5) == is_sound


def test_a_wrong_gzip_checksum_is_refused_in_parts_too(load, in_parts):
    in_parts()
    with pytest.raises(StreamscopeError, match=r"bad\.json\.gz holds damaged gzip data"):
        load(GZIPPED[:-8] + b"1234" + GZIPPED[-4:], "bad.json.gz")


def test_the_decompressed_copy_is_not_kept(load, in_parts):
    in_parts()
    load(GZIPPED, "trace.json.gz")
    (entry,) = cache.entries()
    assert {file.name for file in entry.iterdir()} == {
        saved.MANIFEST,
        *saved.read_manifest(entry).checksums,
    }


@pytest.mark.parametrize("is_in_parts", [False, True])
@pytest.mark.parametrize("first", [0, 1500, COUNT - 2])
def test_rare_fields_count_wherever_they_first_appear(load, in_parts, is_in_parts, first):
    events = [span(f"work {at}", at, 0.5, args={"padding": "x" * 900}) for at in range(COUNT)]
    events[first] |= {"bind_id": "0x7", "flow_out": True, "unknown": 1}
    events[first + 1] |= {"bind_id": "0x7", "flow_in": True}
    if is_in_parts:
        in_parts()
    profile = load(json.dumps(events))
    assert profile.slices["name"].to_pylist() == [event["name"] for event in events]
    assert profile.links.to_pylist() == [{"source": first, "target": first + 1, "kind": "flow"}]
    assert not len(profile.notices)


@pytest.mark.parametrize("damaged", [[], [5], [14_000], [9_000, 9_001, 27_999], [39_999]])
def test_damage_within_a_large_batch_is_repaired_and_placed(load, damaged):
    events = [
        json.dumps(span("work", at, 0.5, args={"at": at, "x": "x" * 200})) for at in range(40_000)
    ]
    for at in damaged:
        events[at] = events[at].replace(f'"at": {at}', '"at": inf')
    profile = load(f'{{"traceEvents": [{", ".join(events)}], "rest": "{"y" * 50_000}"}}')
    assert profile.slices["start_ns"].to_pylist() == list(range(0, 40_000_000, 1000))
    assert profile.notices.select(["code", "count", "position"]).to_pylist() == [
        {"code": "events-repaired", "count": len(damaged), "position": at + 1} for at in damaged[:1]
    ]


@pytest.mark.parametrize(
    ("given", "kept"), [(None, {}), (7, {"value": 7}), ([1], {"value": [1]}), ({"a": 1}, {"a": 1})]
)
def test_repeated_events_keep_their_arguments_as_objects(load, given, kept):
    events = [span("work", at, 0.5) | ({"args": given} if at % 2 else {}) for at in range(2000)]
    assert list(map(json.loads, load(events).arguments["json"].to_pylist())) == [{}, kept] * 1000
