"""Large traces, made from a PyTorch trace by repeating its events."""

import gzip
import lzma
import re
import shutil
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[1] / "assets/examples/h100-training.json.gz"
LARGE_BYTES = 370_000_000
_ELEMENTWISE = re.compile(rb'"void at::native::\w*elementwise_kernel<[^"]*"')
_NUMBER = re.compile(rb'("(?:ts|id|correlation|External id)": ?)(\d+)')


def large(given: Path | None, target: Path) -> Path:
    if not given:
        text = _unpacked(EXAMPLE)
        return _repeated(text, LARGE_BYTES // len(text), target)
    target.write_bytes(_unpacked(given))
    return target


def repeated(trace: Path, times: int, target: Path) -> Path:
    return _repeated(trace.read_bytes(), times, target)


def gzipped(trace: Path, target: Path) -> Path:
    with trace.open("rb") as plain, gzip.open(target, "wb", compresslevel=6) as compressed:
        shutil.copyfileobj(plain, compressed)
    return target


def with_a_bad_event(trace: Path, target: Path) -> Path:
    """A name in the middle gains a quote and a backslash that are not escaped."""
    shutil.copyfile(trace, target)
    with target.open("r+b") as file:
        middle = file.seek(trace.stat().st_size // 2)
        name = re.search(rb'"name": ?"(\w{4})', file.read(2**20))
        assert name
        file.seek(middle + name.start(1))
        file.write(rb'a"\q')
    return target


def ranks(count: int, rank_bytes: int, folder: Path, with_collectives: bool = False) -> Path:
    """The ranks are copies of the example. Its elementwise kernels may become all-reduces."""
    folder.mkdir()
    text = _unpacked(EXAMPLE)
    if with_collectives:
        text = _ELEMENTWISE.sub(b'"ncclDevKernel_AllReduce_Sum_bf16_RING_LL"', text)
    one = _repeated(text, rank_bytes // len(text), folder / "0.json").read_bytes().lstrip()
    for rank in range(count):
        about = b'{"distributedInfo": {"rank": %d, "world_size": %d},' % (rank, count)
        (folder / f"{rank}.json").write_bytes(about + one[1:])
    return folder


def _unpacked(file: Path) -> bytes:
    with {".gz": gzip.open, ".xz": lzma.open}.get(file.suffix, open)(file, "rb") as stream:
        return stream.read()


def _repeated(text: bytes, times: int, target: Path) -> Path:
    """Each turn follows the one before in time, and has ids of its own."""
    start = text.index(b"[", text.index(b'"traceEvents"')) + 1
    end = list(re.finditer(rb"\}\s*\]", text[-10_000:]))[-1].start() + 1 - 10_000
    pieces = _NUMBER.split(text[start:end])
    numbers = np.array(pieces[2::3]).astype(np.int64)
    is_time = np.array([key.startswith(b'"ts"') for key in pieces[1::3]])
    steps = np.where(is_time, np.ptp(numbers[is_time]) + 1000, numbers[~is_time].max() + 1)
    with target.open("wb") as file:
        file.write(text[:start])
        for turn in range(times):
            pieces[2::3] = (numbers + turn * steps).astype(bytes).tolist()
            file.write(b"," * bool(turn) + b"".join(pieces))
        file.write(text[end:])
    return target
