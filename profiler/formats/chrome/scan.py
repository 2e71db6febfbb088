"""Cuts a trace file into batches of events.

The fast path cuts a megabyte at what looks like an event boundary and decodes it in one call.
A wrong cut, the end of the list and real damage all fail to decode; only then is that
megabyte walked event by event.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from profiler import limits
from profiler.errors import StreamscopeError
from profiler.formats.chrome.repair import EVENT_KEYS, repaired_event, repaired_object
from profiler.formats.text import CHUNK, Text
from profiler.tables.raw import ABSENT
from profiler.tables.troubles import Troubles
from profiler.wording import size


class Event(msgspec.Struct, gc=False):
    """Every field stays undecoded, so no type is wrong and no digit passes through a float."""

    ph: Raw = ABSENT
    cat: Raw = ABSENT
    name: Raw = ABSENT
    pid: Raw = ABSENT
    tid: Raw = ABSENT
    bp: Raw = ABSENT
    ts: Raw = ABSENT
    dur: Raw = ABSENT
    id: Raw = ABSENT
    id2: Raw = ABSENT
    args: Raw = Raw(b"{}")
    streamscope: Raw = ABSENT


_EVENTS = msgspec.json.Decoder(list[Event])
_EVENT = msgspec.json.Decoder(Event)
_UNDECODABLE = (msgspec.DecodeError, RecursionError)

LIST_START = re.compile(r'"traceEvents"\s*:\s*\[')
PHASE = re.compile(r'"ph"\s*:')
EVENT_START = rf'\{{\s*"(?:{EVENT_KEYS})"\s*:'
_START = re.compile(EVENT_START)
_BOUNDARY = re.compile(rf"\}}\s*,?\s*(?={EVENT_START})")
_LIST_END = re.compile(r'\}(?=\s*,?\s*\]\s*(?:\Z|\}\s*\Z|,\s*"))')
_SEPARATORS = re.compile(r"[\s,]*")

REPAIRED = "{n} invalid JSON (stray quotes, backslashes, control characters or inf): repaired."
UNREADABLE = "{n} too damaged to read: left out."
CUT_SHORT = "The file is cut short. Every whole event before the cut was read."


@dataclass
class Scan:
    text: Text
    first_event: int = 0  # how many came before the text, if that is known
    troubles: Troubles = field(default_factory=Troubles)
    header: dict[str, Any] = field(default_factory=dict)
    count: int = 0  # events so far
    _is_bare: bool = False  # a list with no object around it, which need not be closed
    _met_the_cut: bool = False  # the text is a part of a file, and ends after a whole event

    def batches(self) -> Iterator[list[Event]]:
        """The events of every document in the file, which may hold one a line."""
        text = self.text
        text.fill(CHUNK)
        if text.start:
            self._is_bare = _starts_with_a_list(text.path)
            yield from self._list(closed=True)
        elif text.buffer.lstrip().startswith("{") and _is_event_per_line(text.buffer):
            yield from self._list(closed=False)
        while self._find_list():
            yield from self._list(closed=True)
        if text.end and not self._met_the_cut:
            raise StreamscopeError(f"{text.path} is not cut between two events at {text.end}.")
        for fault in text.faults:
            self.troubles.warn(fault)
        if text.replaced:
            message = "{n} not valid text: replaced with \ufffd."
            self.troubles.warn(message, text.replaced, noun="character")

    def _find_list(self) -> bool:
        """Moves to the next list of events, keeping the keys that stand around it."""
        text = self.text
        text.fill(CHUNK // 16)
        if bare := re.match(r"\s*\[", text.buffer):
            text.drop(bare.end())
            self._is_bare = True
            return True
        while not (start := LIST_START.search(text.buffer)) and not text.ended:
            if len(text.buffer) > limits.EVENT_BYTES and (self.count or text.start):
                self.troubles.warn(
                    f"More than {size(limits.EVENT_BYTES)} follows the events: not read."
                )
                return False
            self._grow("the text before its events")
        self._keep_keys(text.buffer[: start.start()] if start else text.buffer, last=not start)
        text.drop(start.end() if start else len(text.buffer))
        return start is not None

    def _keep_keys(self, around: str, last: bool) -> None:
        around = around.strip()
        if last and (self.count or self.text.start) and around and not around.endswith("}"):
            self.troubles.warn(CUT_SHORT)
        body = around.lstrip("{,").rstrip(",") + ("" if last else "}")
        try:
            keys = json.JSONDecoder().raw_decode("{" + body)[0]
        except (ValueError, RecursionError):
            keys = json.loads(repaired_object("{" + body))
        self.header = keys | self.header

    def _grow(self, what: str) -> None:
        if len(self.text.buffer) > limits.EVENT_BYTES:
            limit = size(limits.EVENT_BYTES)
            raise StreamscopeError(f"{self.text.path} is not readable: {what} exceeds {limit}.")
        self.text.fill(min(2 * len(self.text.buffer), limits.EVENT_BYTES) + CHUNK)

    def _list(self, closed: bool) -> Iterator[list[Event]]:
        text, done = self.text, False
        while not done:
            text.fill(CHUNK)
            if text.end and text.ended and (events := self._up_to_the_cut()) is not None:
                done, self._met_the_cut = True, closed
            else:
                events = self._cut_and_decode()
            if events is None:
                events = []
                done = self._walk(events, closed)
            self.count += len(events)
            if events:
                yield events

    def _up_to_the_cut(self) -> list[Event] | None:
        try:
            events = _EVENTS.decode(f"[{self.text.buffer.rstrip().removesuffix(',')}]")
        except _UNDECODABLE:
            return None
        self.text.drop(len(self.text.buffer))
        return events

    def _cut_and_decode(self) -> list[Event] | None:
        buffer = self.text.buffer
        cuts = list(_BOUNDARY.finditer(buffer, max(len(buffer) - CHUNK // 64, 0)))
        if not cuts:
            return None
        try:
            events = _EVENTS.decode(f"[{buffer[: cuts[-1].start() + 1]}]")
        except _UNDECODABLE:
            return None
        self.text.drop(cuts[-1].end())
        return events

    def _walk(self, events: list[Event], closed: bool) -> bool:
        """Reads the buffer one event at a time. True at the end of the list."""
        text, buffer, at = self.text, self.text.buffer, 0
        while (at := _skip_separators(buffer, at)) < len(buffer):
            if buffer[at] == "]" and _ends_list(buffer, at):
                text.drop(at + 1)
                return True
            end = self._one(at, events)
            if end is None:
                break
            at = end
        text.drop(at)
        if not text.ended:
            if at == 0:
                self._grow(f"event {self.first_event + self.count + 1:,}")
            return False
        if text.end:
            self._met_the_cut = closed and not text.buffer
        elif text.buffer or (closed and not self._is_bare):
            self.troubles.warn(CUT_SHORT)
        elif closed:
            self.troubles.inform("The list of events is not closed; the capture may be cut short.")
        text.drop(len(text.buffer))
        return True

    def _one(self, at: int, events: list[Event]) -> int | None:
        """Reads the event at `at` and returns its end, or None if the buffer ends within it."""
        buffer = self.text.buffer
        end, is_partial = _valid_end(buffer, at)
        is_last = self.text.ended and not self.text.end  # of the whole file
        if is_partial and not is_last:
            return None
        if end:
            try:
                events.append(_EVENT.decode(buffer[at:end]))
                return end
            except _UNDECODABLE:
                pass
        end = end or _damaged_end(buffer, at, is_last)
        if not end:
            return None
        position = self.count + len(events) + 1
        damaged = buffer[at:end].rstrip(", \t\r\n")
        # An event that was torn off may end within a number, so nothing in it can be trusted.
        event = _EVENT.decode(repaired_event(damaged)) if damaged.endswith("}") else Event()
        if len(event.ph):
            events.append(event)
        self.troubles.warn(REPAIRED if len(event.ph) else UNREADABLE, position=position)
        return end


def _skip_separators(buffer: str, at: int) -> int:
    found = _SEPARATORS.match(buffer, at)
    return found.end() if found else at


def _starts_with_a_list(path: Path) -> bool:
    text = Text(path)
    text.fill(1)
    return text.buffer.lstrip().startswith("[")


def _is_event_per_line(buffer: str) -> bool:
    return bool(PHASE.search(buffer.lstrip().partition("\n")[0])) and not LIST_START.search(buffer)


def _ends_list(buffer: str, at: int) -> bool:
    """False for a bracket left over from a damaged event, which more events follow."""
    phase = PHASE.search(buffer, at)
    if not phase or buffer[at + 1 : phase.start()].lstrip().startswith("["):
        return True
    if _is_rest_of_document(buffer[at + 1 :]):
        return True
    return LIST_START.search(buffer, at, phase.start()) is not None


def _is_rest_of_document(text: str) -> bool:
    try:
        return bool(msgspec.json.decode('{"traceEvents":[]' + text, type=Raw))
    except _UNDECODABLE:
        return False


_SCANNER = json.JSONDecoder(parse_int=str, parse_float=str)


def _valid_end(buffer: str, at: int) -> tuple[int, bool]:
    """Where the valid JSON value at `at` ends (or 0), and whether the buffer ended first."""
    reach = 4096  # an error costs as much as the text it is raised on, so start small
    while True:
        piece = buffer[at : at + reach]
        try:
            return at + _SCANNER.raw_decode(piece)[1], False
        except RecursionError:
            return 0, False
        except json.JSONDecodeError as error:
            is_partial = error.msg.startswith("Unterminated") or error.pos > len(piece) - 16
            if not is_partial or at + reach >= len(buffer):
                return 0, is_partial
        reach *= 8


def _damaged_end(buffer: str, at: int, is_last_buffer: bool) -> int:
    """Where an invalid event ends: before the next object that has a phase. 0 if unseen."""
    end = _before_next_event(buffer, at)
    if not end and is_last_buffer:
        end = max((found.end() for found in _LIST_END.finditer(buffer, at)), default=0)
    # A torn event has no closing brace, and a whole one may follow it at once.
    for start in _START.finditer(buffer, at + 1, end or len(buffer)):
        whole = _valid_end(buffer, start.start())[0]
        if whole and PHASE.search(buffer, start.start(), whole):
            return start.start()
    return end


def _before_next_event(buffer: str, at: int) -> int:
    for boundary, following in pairwise(chain(_BOUNDARY.finditer(buffer, at), [None])):
        assert boundary
        end = _valid_end(buffer, boundary.end())[0] or (
            following.start() if following else len(buffer)
        )
        if PHASE.search(buffer, boundary.end(), end):
            return boundary.start() + 1
    return 0
