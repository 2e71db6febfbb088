"""Cuts a trace file into batches of events.

The fast path cuts a few megabytes at what looks like an event boundary and decodes them in one
call. A wrong cut, the end of the list and real damage all fail to decode. Only then is one
megabyte walked event by event.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from streamscope.profiler import limits
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.readers.chrome import bounds
from streamscope.profiler.readers.chrome.batches import (
    LARGEST_BATCH,
    UNDECODABLE,
    Batch,
    BatchDecoder,
    Event,
    FullEvent,
)
from streamscope.profiler.readers.chrome.bounds import LIST_START, PHASE
from streamscope.profiler.readers.chrome.header import Header, json_start
from streamscope.profiler.readers.chrome.repair import EVENT_KEY, repaired_event
from streamscope.profiler.readers.text import BLOCK_SIZE, ZEROS, TextStream
from streamscope.profiler.tables.notices import NoticeLog
from streamscope.profiler.wording import size

_EVENT = msgspec.json.Decoder(FullEvent)

# A cut that may well lie between two events. Objects in lists of arguments seldom start so.
CUT = rf"\}}\s*+,\s*+(?=\{{\s*+{EVENT_KEY.pattern})"
_CUTS = re.compile(CUT), re.compile(rf"\}}\s*+,\s*+(?={bounds.OBJECT_START})")
_NAME = re.compile(r'"name"\s*:\s*("[^"\n]{1,120}")')
_LOOKAHEAD = 256
_MAX_PHASES = 100


class Tokenizer:
    """Reads events from a stream of text, and logs the damage that it repairs or skips."""

    def __init__(self, text: TextStream, first_event: int = 0) -> None:
        self.text = text
        self.first_event = first_event  # how many came before the text, if that is known
        self.log = NoticeLog()
        self.header = Header(self.log)
        self.count = 0  # events so far
        self._decoder = BatchDecoder(LARGEST_BATCH if text.end else BLOCK_SIZE)
        self._is_bare = False  # a list with no object around it, which need not be closed
        self._is_in_document = False  # a list has ended, but not the object around it
        self._reached_chunk_end = False  # the text is a chunk, and ends after a whole event

    def batches(self) -> Iterator[Batch]:
        """Yield the events of every document in the file, in batches."""
        text = self.text
        text.fill(BLOCK_SIZE)
        if text.start:
            start = _start_of(text.path)
            self._is_bare = start.startswith("[")
            yield from self._read_list(closed=not _is_event_per_line(start))
        else:
            self.header.skip(text.buffer[: (preamble := json_start(text.buffer))])
            text.drop(preamble)
            if _is_event_per_line(text.buffer):
                yield from self._read_list(closed=False)
        while self._find_list():
            is_further = bool(self.count or text.start)
            for events in self._read_list(closed=True):
                if is_further:
                    self.log.warn("several-traces")
                    is_further = False
                yield events
        if text.end and not self._reached_chunk_end:
            raise StreamscopeError(f"{text.name} is not cut between two events at {text.end}.")
        self.log.extend(text.log)
        self.log.warn("invalid-characters", text.replaced)

    def _find_list(self) -> bool:
        """Move to the next list of events, keeping the keys around it. Return False at the end."""
        text = self.text
        text.fill(BLOCK_SIZE // 16)
        if bare := re.match(r"\s*+\[(?=\s*+\{)" if self.count else r"\s*+\[", text.buffer):
            text.drop(bare.end())
            self._is_bare = True
            return True
        while not (start := LIST_START.search(text.buffer)) and not text.ended:
            if len(text.buffer) > limits.EVENT_BYTES and (self.count or text.start):
                self.log.warn("unread-tail", limit=limits.EVENT_BYTES)
                return False
            self._grow("the text before its events")
        around = text.buffer[: start.start()] if start else text.buffer
        if self._is_in_document:
            around = self.header.after_list(around, is_last=not start)
        if start and around:
            self.header.before_list(around)
        else:
            self.header.skip(around)
        text.drop(start.end() if start else len(text.buffer))
        self._is_bare = self._is_in_document = False
        return start is not None

    def _grow(self, what: str) -> None:
        """Read more text into the buffer, because `what` does not fit in it yet."""
        if len(self.text.buffer) > limits.EVENT_BYTES:
            limit = size(limits.EVENT_BYTES)
            raise StreamscopeError(
                f"{self.text.name} cannot be read, because {what} exceeds {limit}. The file is "
                "probably damaged there."
            )
        self.text.fill(min(2 * len(self.text.buffer), limits.EVENT_BYTES) + BLOCK_SIZE)

    def _read_list(self, closed: bool) -> Iterator[Batch]:
        """Yield the events of one list. `closed` says that it should end with a bracket."""
        text, done = self.text, False
        while not done:
            wanted = self._decoder.batch_size
            text.fill(wanted)
            if text.end and text.ended and (events := self._decode_rest_of_chunk()) is not None:
                done, self._reached_chunk_end = True, True
            else:
                events = self._cut_and_decode(wanted)
            if events is None and wanted > BLOCK_SIZE:  # the fault may lie further on
                events = self._cut_and_decode(BLOCK_SIZE)
            if events is None:
                events = Batch([])
                done = self._walk(events.parsed, closed)
            self.count += len(events)
            if events:
                yield events

    def _decode_rest_of_chunk(self) -> Batch | None:
        """Decode the rest of a chunk in one call, or return None if that fails."""
        events = self._decoder.decode(self.text.buffer)
        if events is not None:
            self.text.drop(len(self.text.buffer))
        return events

    def _cut_and_decode(self, most: int) -> Batch | None:
        """Decode up to `most` characters, as far as a likely event boundary; None if that fails."""
        buffer = self.text.buffer
        end = min(most, len(buffer))
        near_end = max(end - BLOCK_SIZE // 64, 0)
        cuts = next(
            filter(None, (list(cut.finditer(buffer, near_end, end)) for cut in _CUTS)), None
        )
        if not cuts:
            return None
        events = self._decoder.decode(buffer[: cuts[-1].end()])
        if events is not None:
            self.text.drop(cuts[-1].end())
        return events

    def _walk(self, events: list[Event], closed: bool) -> bool:
        """Read up to a megabyte, one event at a time. Return True at the end of the list."""
        text, buffer, at = self.text, self.text.buffer, 0
        while (at := bounds.after_separators(buffer, at)) < len(buffer):
            if at > BLOCK_SIZE:
                text.drop(at)
                return False
            if bounds.ends_list(buffer, at):
                self._is_in_document = closed and not self._is_bare
                text.drop(at + 1)
                return True
            end = self._read_event(at, events, closed)
            if end is None:
                break
            at = end
        text.drop(at)
        if not text.ended:
            if at == 0:
                self._grow(f"event {self.first_event + self.count + 1:,}")
            return False
        if text.end:
            self._reached_chunk_end = not text.buffer
        elif text.buffer or (closed and not self._is_bare):
            position = self.count + len(events) + 1
            if name := _NAME.search(text.buffer):
                self.log.warn("cut-inside-event", position=position, name=name[1])
            else:
                self.log.warn("cut-among-events", position=position)
        elif closed:
            self.log.inform("list-not-closed")
        text.drop(len(text.buffer))
        return True

    def _read_event(self, at: int, events: list[Event], closed: bool) -> int | None:
        """Read the event at `at` and return its end, or None if the buffer ends within it."""
        text, buffer = self.text, self.text.buffer
        is_last = text.ended and not text.end  # of the whole file
        position = self.count + len(events) + 1
        end, is_partial = bounds.valid_end(buffer, at) if buffer[at] == "{" else (0, False)
        # An event that was torn off inside a list would take all later ones for its arguments.
        is_partial = is_partial and len(PHASE.findall(buffer, at)) < _MAX_PHASES
        following = bounds.after_separators(buffer, end) if end else 0
        cannot_see_past = end and following > len(buffer) - _LOOKAHEAD and not text.ended
        if cannot_see_past or (is_partial and not is_last):
            return None
        if not end:
            if not (end := bounds.damaged_end(buffer, at, is_last)):
                return None
        elif not bounds.is_well_followed(buffer, end):
            further = bounds.damaged_end(buffer, end, is_last)
            if not further and not text.ended:
                return None
            further = further or buffer.rfind("}") + 1
            if bounds.continues_after_brace(buffer, at, end, further):
                end = further
        elif (
            closed and buffer.startswith("{", following) and buffer.count(",", end, following) != 1
        ):
            self.log.warn("wrong-commas", position=position)
        try:
            events.append(_EVENT.decode(buffer[at:end]))
        except UNDECODABLE:
            events += self._repair(buffer[at:end].rstrip(", \t\r\n"), position)
        return end

    def _repair(self, damaged: str, position: int) -> list[Event]:
        """Return the repaired event in a list, or an empty list if it is beyond repair."""
        if ZEROS in damaged:  # what stands on its two sides is not of one event
            self.log.warn("zero-block", position=position)
            return []
        # An event that was torn off may end within a number, so nothing in it can be trusted.
        event = _EVENT.decode(repaired_event(damaged)) if damaged.endswith("}") else FullEvent()
        if len(event.ph):
            self.log.warn("events-repaired", position=position)
            return [event]
        if EVENT_KEY.search(damaged):
            self.log.warn("events-unreadable", len(PHASE.findall(damaged)) or 1, position)
        else:
            self.log.warn("text-between-events", position=position)
        return []


def _start_of(path: Path) -> str:
    text = TextStream(path)
    text.fill(BLOCK_SIZE)
    return text.buffer[json_start(text.buffer) :]


def _is_event_per_line(text: str) -> bool:
    phase = PHASE.search(text, 0, max(len(text.partition("\n")[0]), _LOOKAHEAD))
    return text.startswith("{") and bool(phase) and not LIST_START.search(text)
