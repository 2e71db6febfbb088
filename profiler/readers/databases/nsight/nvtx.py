"""Reads Nsight's NVTX ranges and marks."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.readers.databases.nsight.capture import NsightCapture, process_key
from streamscope.profiler.readers.databases.ranges import split_ranges
from streamscope.profiler.readers.databases.slices import named_by
from streamscope.profiler.tables.columns import NONE, to_numpy
from streamscope.profiler.tables.json_text import rows_of_columns
from streamscope.profiler.tables.schemas import Kind

_MARK, _DOMAIN_NAME = 34, 75
_RANGES = (59, 60, 70, 71)  # push and pop, start and end; then both from an NVTXT file
_INTEGERS = ("start", "end", "eventType", "globalTid", "endGlobalTid", "textId", "domainId")
_PAYLOADS = ("uint64Value", "int64Value", "doubleValue", "uint32Value", "int32Value", "floatValue")


def add_ranges(capture: NsightCapture) -> None:
    domains = {
        (process_key(thread), domain): name
        for thread, domain, name in capture.nvtx_names(_DOMAIN_NAME)
    }
    texts = ("text", "jsonText", *_PAYLOADS)
    for batch in capture.database.batches("NVTX_EVENTS", _INTEGERS, texts=texts):
        batch = batch.filter(np.isin(to_numpy(batch["eventType"]), (_MARK, *_RANGES)))
        if batch.num_rows:
            _add_batch(capture, batch, domains)


def _add_batch(
    capture: NsightCapture, batch: pa.RecordBatch, domains: dict[tuple[int, int], str]
) -> None:
    start, end, event_type, thread, end_thread, text_id, domain = (
        to_numpy(batch[name]) for name in _INTEGERS
    )
    registered = capture.strings[text_id].to_texts()
    text = pc.if_else(pc.equal(batch["text"], ""), registered, batch["text"])
    name, kind, arguments = split_ranges(text)
    kind[(end_thread != NONE) & (end_thread != thread)] = Kind.ASYNC
    category = named_by(lambda *key: domains.get(key, "NVTX"), process_key(thread), domain)
    lane = capture.threads(thread)
    # At most one of these columns has a value.
    arguments["payload"] = pc.binary_join_element_wise(
        *(batch[column] for column in (*_PAYLOADS, "jsonText")), ""
    )

    is_range = (event_type != _MARK) & (end != NONE)
    if unfinished := int(np.sum((event_type != _MARK) & ~is_range)):
        capture.log.inform("ranges-without-end", unfinished)
    marks, ranges = np.flatnonzero(~is_range & (start != NONE)), np.flatnonzero(is_range)
    capture.batches.add_instants(lane[marks], start[marks], name[marks], category[marks])
    capture.batches.add(
        lane=lane[ranges],
        start=start[ranges],
        end=end[ranges],
        name=name[ranges],
        category=category[ranges],
        kind=kind[ranges],
        arguments=rows_of_columns(arguments, ranges),
    )
