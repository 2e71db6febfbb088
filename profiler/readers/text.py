"""Reads a file as a stream of text, and decompresses it on the way."""

import codecs
import gzip
import io
import json
import lzma
import mmap
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, cast

from streamscope.profiler import limits, workers
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.tables.notices import NoticeLog

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK_SIZE = 2**20
ZEROS = "\0" * 8  # stands for any longer run, as a crash leaves where it lost a file's blocks

# Stands for bytes that are not text until they are counted. No valid text decodes to it.
_INVALID = "\udfff"
codecs.register_error("mark", lambda error: (_INVALID, error.end))

Progress = Callable[[int], None]  # receives how many more bytes of the input have been read


def no_progress(_: int) -> None:
    pass


_COMPRESSIONS: dict[bytes, tuple[str, Callable[[BinaryIO], io.BufferedIOBase]]] = {
    b"\x1f\x8b": ("gzip", lambda file: gzip.GzipFile(fileobj=file)),
    b"\xfd7": ("xz", lzma.LZMAFile),
    b"\x28\xb5": ("zstd", zstd.ZstdFile),
}
DECOMPRESSION_ERRORS = (gzip.BadGzipFile, zlib.error, lzma.LZMAError, zstd.ZstdError)


def decompressed(file: BinaryIO) -> BinaryIO:
    """Return a stream of the file's content from its start: the file itself if it is plain."""
    compression = _COMPRESSIONS.get(file.read(2))
    file.seek(0)
    return cast(BinaryIO, compression[1](file)) if compression else file


def is_compressed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) in _COMPRESSIONS


def likely_text_size(path: Path) -> int:
    """Return the size of a file's content in bytes, which is a guess if the file is compressed."""
    return path.stat().st_size * (workers.USUAL_COMPRESSION if is_compressed(path) else 1)


def _plain_blocks(file: BinaryIO, start: int, end: int | None) -> Iterator[bytes]:
    file.seek(start)
    while block := file.read(BLOCK_SIZE if end is None else min(BLOCK_SIZE, end - file.tell())):
        yield block


def _zero_tail_start(file: BinaryIO) -> int:
    """Return where a tail of zero bytes begins, or 0. A sound file may end in a few."""
    end = size = file.seek(0, io.SEEK_END)
    while True:
        start = file.seek(max(end - BLOCK_SIZE, 0))
        end = start + len(file.read(end - start).rstrip(b"\0"))
        if end > start or not start:
            return end if size - end > 16 else 0


def _decompressed_blocks(file: BinaryIO, path: Path, log: NoticeLog) -> Iterator[bytes]:
    compression, decompress = _COMPRESSIONS[file.read(2)]
    if end := _zero_tail_start(file):  # they would decompress to copies of earlier events
        log.warn("compressed-zero-tail", compression=compression)
        file = cast(BinaryIO, mmap.mmap(file.fileno(), end, access=mmap.ACCESS_READ))
    file.seek(0)
    stream, size = decompress(file), 0
    try:
        # Unlike read(), read1() hands over all that precedes a fault.
        while block := stream.read1(BLOCK_SIZE):
            limits.check_decompressed_size(size := size + len(block), file.tell(), path)
            yield block
    except EOFError:
        if not end:
            log.warn("compressed-cut-short", compression=compression)
    except DECOMPRESSION_ERRORS as error:
        if size and str(error).startswith("Not a gzipped file"):  # a sound stream has ended
            log.warn("data-after-gzip")
            return
        message = f"{path} holds damaged {compression} data ({error}). Copy or capture it again."
        raise StreamscopeError(message) from error


def _blocks(
    path: Path, start: int, end: int | None, progress: Progress, log: NoticeLog
) -> Iterator[bytes]:
    limits.check_decompressed_size(size := path.stat().st_size, size, path)
    with path.open("rb") as file:
        done = start
        for block in (
            _decompressed_blocks(file, path, log)
            if is_compressed(path)
            else _plain_blocks(file, start, end)
        ):
            progress(file.tell() - done)
            done = file.tell()
            yield block


def decompress_sound_file(path: Path, target: Path, progress: Progress) -> bool:
    """Write a compressed file's content to `target`. Return False if anything fails.

    ISA-L inflates gzip eight times as fast as zlib does, but it drops the text before a fault.
    """
    from isal import igzip, isal_zlib

    with path.open("rb") as file, target.open("wb") as plain:
        compression, decompress = _COMPRESSIONS[file.read(2)]
        if _zero_tail_start(file):
            return False
        done = size = file.seek(0)
        stream = igzip.open(file) if compression == "gzip" else decompress(file)  # type: ignore[no-untyped-call]
        try:
            with ThreadPoolExecutor(1) as thread:  # writing takes as long as inflating
                written = thread.submit(int)
                while block := stream.read(4 * BLOCK_SIZE):
                    limits.check_decompressed_size(size := size + len(block), file.tell(), path)
                    written.result()
                    written = thread.submit(plain.write, block)
                    progress(file.tell() - done)
                    done = file.tell()
                written.result()
        except (*DECOMPRESSION_ERRORS, isal_zlib.error, EOFError, OSError):  # type: ignore[misc]
            return False
    return True


def block_sizes(path: Path) -> Iterator[int]:
    """Yield the size of each block of a file's content, as far as it can be read."""
    with suppress(StreamscopeError):  # its reader will meet the same fault, and report it
        yield from map(len, _blocks(path, 0, None, no_progress, NoticeLog()))


class TextStream:
    """Holds a window on a file's text: `buffer` grows at its end and is consumed at its start.

    For an uncompressed file, `start` and `end` can limit it to a range of bytes.
    Messages call the file `name`.
    """

    def __init__(
        self,
        path: Path,
        progress: Progress = no_progress,
        start: int = 0,
        end: int | None = None,
        name: Path | None = None,
    ) -> None:
        self.path, self.start, self.end = path, start, end
        self.name = name or path
        self.buffer = ""
        self.ended = False
        self.replaced = 0  # characters that stand for bytes that were not text
        self.log = NoticeLog()
        self._blocks = _blocks(path, start, end, progress, self.log)
        self._decoder: codecs.IncrementalDecoder | None = None

    def fill(self, wanted: int) -> None:
        """Read until the buffer holds `wanted` characters, or the file ends."""
        parts, held = [self.buffer], len(self.buffer)
        while held < wanted and not self.ended:
            block = self._next_block()
            self.ended = not block
            if self._decoder is None:
                self._decoder = codecs.getincrementaldecoder(json.detect_encoding(block))("mark")
            marked = self._decoder.decode(block, self.ended)
            self.replaced += marked.count(_INVALID)
            if "\0" in marked:
                marked = re.sub(f"{ZEROS}+", ZEROS, marked)
            parts.append(marked.replace(_INVALID, "\ufffd"))
            held += len(parts[-1])
        self.buffer = "".join(parts)

    def _next_block(self) -> bytes:
        try:
            return next(self._blocks, b"")
        except OSError as error:
            raise StreamscopeError(f"{self.name} cannot be read: {error.strerror}.") from error

    def drop(self, count: int) -> None:
        """Remove the first `count` characters from the buffer."""
        self.buffer = self.buffer[count:]


def read_text(path: Path, log: NoticeLog) -> str:
    """Return the whole text of a small file, and log what could not be read."""
    text = TextStream(path)
    text.fill(limits.DOCUMENT_BYTES + 1)
    limits.check_size(len(text.buffer), limits.DOCUMENT_BYTES, path)
    log.extend(text.log)
    log.warn("invalid-characters", text.replaced)
    return text.buffer


def read_bytes(path: Path, limit: int, progress: Progress) -> bytes:
    """Return the whole content of a file, decompressed."""
    content = io.BytesIO()
    try:
        for block in _blocks(path, 0, None, progress, NoticeLog()):
            content.write(block)
            limits.check_size(content.tell(), limit, path)
    except OSError as error:
        raise StreamscopeError(f"{path} cannot be read: {error.strerror}.") from error
    return content.getvalue()
