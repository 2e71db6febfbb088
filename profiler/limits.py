"""What Streamscope refuses, well above real use. `docs/formats.md` lists these."""

from pathlib import Path

from profiler.errors import StreamscopeError
from profiler.wording import size

FILE_BYTES = 2**36  # unpacked; also of all the files in one upload
PACKING_RATIO = 500  # real traces pack to between a tenth and a hundredth
ANY_RATIO_BYTES = 2**28  # up to here, however well it packs
EVENT_BYTES = 2**26  # also of the text before the events
DOCUMENT_BYTES = 2**28  # of a memory plan, a tuning result or a CSV table
LANES = 100_000


def check_unpacked(unpacked: int, packed: int, file: Path) -> None:
    if unpacked > FILE_BYTES:
        raise StreamscopeError(
            f"{file} is too large: it exceeds {size(FILE_BYTES)}. Capture fewer steps."
        )
    if unpacked > max(ANY_RATIO_BYTES, PACKING_RATIO * packed):
        raise StreamscopeError(
            f"{file} unpacks to more than {PACKING_RATIO} times its size, as no real trace does. "
            "If it is one, unpack it first."
        )


def check_lanes(count: int, source: Path | str) -> None:
    if count > LANES:
        raise StreamscopeError(
            f"{source} has more than {LANES:,} lanes. Each `pid` and `tid` and each counter makes "
            "one, so check that they are not the ids of single events."
        )
