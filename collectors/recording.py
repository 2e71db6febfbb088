"""Holds the tables that the collectors write into, and builds a Profile from them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from itertools import accumulate, count
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from streamscope.collectors.capture_window import CaptureWindow
from streamscope.collectors.choices import RecordingOptions
from streamscope.collectors.models import ModelRun
from streamscope.collectors.tensor_library import TensorLibrary
from streamscope.profiler.callers import Line
from streamscope.profiler.runtime.activities import Call, Run, StreamId
from streamscope.profiler.runtime.simulation import Simulation
from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.builder import Builder
from streamscope.profiler.tables.columns import (
    NONE,
    dictionary_array,
    look_up,
    to_numpy,
)
from streamscope.profiler.tables.notices import NoticeLog
from streamscope.profiler.tables.profile import Metadata, Profile, from_records
from streamscope.profiler.tables.raw_fields import binary_array
from streamscope.profiler.tables.rows import NumberRows, Rows
from streamscope.profiler.tables.schemas import (
    INSIDE,
    WAITED,
    Kind,
    Track,
)
from streamscope.profiler.tables.text_column import TextColumn
from streamscope.profiler.wording import natural_key

encoded = msgspec.json.Encoder(enc_hook=str).encode
_REMEMBERED_ARGUMENTS = 16_384
_INT, _LONG = pa.int32(), pa.int64()


class Recording:
    def __init__(self, simulation: Simulation, choices: RecordingOptions, folder: Path) -> None:
        self.simulation, self.choices = simulation, choices
        self.capture_window = CaptureWindow(simulation, choices)
        self.log = NoticeLog()
        self.at_end: list[Callable[[], None]] = []
        self.instants = Rows(track=_INT, time_ns=_LONG, name=_INT, arguments=_INT)
        self.counters = Rows(track=_INT, time_ns=_LONG, value=_LONG)
        self.allocations = Rows(
            track=_INT, time_ns=_LONG, device=_LONG, address=pa.uint64(), bytes=_LONG,
            allocated=_LONG, reserved=_LONG, name=_INT, stack=_INT,
        )  # fmt: skip
        self.memory_states: list[dict[str, object]] = []
        self.slice_links: dict[str, list[tuple[int, int]]] = {}  # by kind; from `add_host_slice`
        # Whether the script is taken to check its results, so that large tensors need values too.
        self.checks_values = False
        self.is_benchmarking = False  # meanwhile it is after times, and not results
        self.tensors = TensorLibrary()
        self.models = ModelRun()
        texts = dict.fromkeys(("kernel", "core", "side", "pipe"), pa.string())
        self.pipe_totals = Rows(
            **texts, time_ns=pa.float64(), is_call=pa.bool_(), kernel_ns=_LONG, model=_INT
        )
        self._slices = NumberRows(
            track="i", start="q", duration="q", name="i", kind="b",
            arguments="i", direction="b", size="q", correlation="q", run="q",
        )  # fmt: skip
        self._links = {kind: Rows(run=_LONG, target=_INT) for kind in (WAITED, INSIDE)}
        self._tracks: list[Track] = []
        self._track_numbers: dict[Hashable, int] = {}
        self._names: dict[str, int] = defaultdict(count().__next__)
        self._stacks: dict[str, int] = {}
        self._places: dict[Line | None, dict[str, str]] = {}
        self._store = ArgumentStore(folder)
        self._stored = 0  # rows
        self._recent: dict[bytes, int] = {}  # arguments that are not yet in the store
        self._recent_places: dict[Line, int] = {}  # those of them that hold only a line

    def track(self, key: Hashable, make: Callable[[], Track]) -> int:
        """Return the number of the track with this key, calling `make` if it is new."""
        if key not in self._track_numbers:
            self._tracks.append(make())
            self._track_numbers[key] = len(self._tracks) - 1
        return self._track_numbers[key]

    def card_group(self, card: int) -> str:
        return f"Card {card} · {self.simulation.device.title}"

    def stream(self, stream: StreamId) -> int:
        if (number := self._track_numbers.get(stream)) is not None:
            return number

        def make() -> Track:
            name = f"Stream {stream.number} · {stream.label}".removesuffix(" · ")
            card = stream.card
            return Track(
                self.card_group(card), name, "stream", device=card, stream=str(stream.number)
            )

        return self.track(stream, make)

    def thread(self, name: str) -> int:
        if (number := self._track_numbers.get(name)) is not None:
            return number
        return self.track(name, lambda: Track("Host", name, "thread"))

    def name(self, text: str) -> int:
        """Return the index of a name in the table of names."""
        return self._names[text]

    def stack(self, text: str | None) -> int | None:
        """Return the index of a Python stack in the table of stacks."""
        return None if text is None else self._stacks.setdefault(text, len(self._stacks))

    def arguments(self, line: Line | None, values: Mapping[str, object]) -> int:
        """Store arguments and return their row. Launches with equal arguments share a row."""
        if (place := self._places.get(line)) is None:
            place = self._places[line] = place_arguments(line)
        return self.stored_arguments(encoded({**values, **place} if values else place))

    def stored_arguments(self, text: bytes) -> int:
        """Store arguments that are JSON already, and return their row."""
        if (row := self._recent.get(text)) is None:
            if len(self._recent) >= _REMEMBERED_ARGUMENTS:
                self._store_arguments()
            row = self._recent[text] = self._stored + len(self._recent)
        return row

    def _store_arguments(self) -> None:
        # `pa.array` would import pandas, which takes as long as thousands of launches.
        offsets = np.fromiter(accumulate(map(len, self._recent), initial=0), np.int32)
        self._store.append(binary_array(b"".join(self._recent), offsets).view(pa.string()))
        self._recent, self._recent_places, self._stored = {}, {}, self._store.count

    def keeps_card(self, card: int) -> bool:
        return self.choices.cards is None or card in self.choices.cards

    def keeps(self, run: Run) -> bool:
        """Return whether the work was issued, waiting or running during the capture."""
        if self.choices.keeps_all_work:
            return True
        return self.keeps_card(run.stream.card) and self.capture_window.since(run.issued)

    def add(
        self, track: int, start: int, end: int, name: str, kind: Kind, arguments: int,
        *, size: int = NONE, inside: Run | None = None,
    ) -> None:  # fmt: skip
        rows, when = self._slices, (track, start, end - start)
        rows.add(rows.pack(*when, self._names[name], kind, arguments, NONE, size, NONE, NONE))
        if inside:
            self._links[INSIDE].add(inside.id, rows.last)

    def add_host_slice(
        self, track: int, start: int, end: int, name: int, kind: int, arguments: int
    ) -> int:
        """Add a slice whose name is an index already, and return its number."""
        rows, when = self._slices, (track, start, end - start)
        rows.add(rows.pack(*when, name, kind, arguments, NONE, NONE, NONE, NONE))
        return rows.last

    def add_call(self, call: Call) -> None:
        if call.error:
            arguments = self.arguments(call.line, {"error": call.error})
        elif (arguments := self._recent_places.get(call.line, NONE)) == NONE:
            arguments = self._recent_places[call.line] = self.arguments(call.line, {})
        rows = self._slices
        rows.add(rows.pack(
            self.thread(call.thread), call.start, call.end - call.start, self._names[call.name],
            Kind.CALL, arguments, NONE, NONE, call.correlation, NONE,
        ))  # fmt: skip

    def run_arguments(self, run: Run, values: Mapping[str, object]) -> int:
        """Store the arguments of some work, with its line and its node in a graph."""
        values = {**values, "graph node": run.node} if run.node else values
        return self.arguments(run.operation.line, values)

    def add_run(
        self, run: Run, kind: Kind, arguments: int, direction: int = NONE, size: int = NONE
    ) -> None:
        rows, name = self._slices, self._names[run.operation.name]
        rows.add(rows.pack(
            self.stream(run.stream), run.start, run.end - run.start, name,
            kind, arguments, direction, size, run.correlation, run.id,
        ))  # fmt: skip
        if run.waited_for:
            self._links[WAITED].add(run.waited_for, rows.last)

    def profile(self, metadata: Metadata) -> Profile:
        for finish in self.at_end:
            finish()
        self._store_arguments()
        builder = Builder(
            replace(metadata, clock_mhz=self.simulation.device.clock_mhz), self._store
        )
        builder.tracks = self._tracks
        self._add_slices(builder)
        for name in ("instants", "counters", "allocations"):
            builder.add(name, self._with_names(getattr(self, name).take()))
        builder.add("memory_states", self.memory_states)
        builder.add("pipe_totals", self.pipe_totals.take())
        builder.add("notices", from_records("notices", self.log.notices()))
        return builder.build(lambda number: _display_key(self._tracks[number]))

    def _with_names(self, rows: pa.Table) -> dict[str, object]:
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        if "name" in columns:
            columns["name"] = dictionary_array(to_numpy(rows["name"]), list(self._names))
        if "stack" in columns:
            columns["stack"] = dictionary_array(to_numpy(rows["stack"]), list(self._stacks))
        if "arguments" in columns:
            columns["category"] = dictionary_array(np.zeros(len(rows), np.int32), [""])
        return columns

    def _add_slices(self, builder: Builder) -> None:
        columns = self._slices.take()
        run = columns.pop("run")
        names = TextColumn(columns.pop("name"), pa.array(list(self._names), pa.string()))
        builder.set_slices(name=names, category=None, **columns)
        builder.link_launches(on_device=run != NONE)
        runs = np.flatnonzero(run != NONE)
        for kind, links in self._links.items():
            sources, targets = map(to_numpy, links.take().columns)
            builder.link(kind, look_up(sources, run[runs], runs), targets)
        for kind, pairs in self.slice_links.items():
            builder.link(kind, *np.array(pairs, np.int64).reshape(-1, 2).T)


def place_arguments(line: Line | None) -> dict[str, str]:
    """Return the arguments that say where in the program something was asked for."""
    return {"source": str(line), "code": line.code} if line else {}


def _display_key(track: Track) -> tuple[object, ...]:
    is_main = track.name == "Main thread"
    return natural_key(track.group), track.role == "counter", not is_main, natural_key(track.name)
