"""A JSON file as a stream of text, unpacked as it is read."""

import codecs
import gzip
import io
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from profiler.errors import StreamscopeError

CHUNK = 2**20
LARGEST_DOCUMENT = 2**28

# Stands for bytes that are not text until they are counted. No valid text decodes to it.
_MARK = "\udfff"
codecs.register_error("mark", lambda error: (_MARK, error.end))

Progress = Callable[[int], None]  # told how many more bytes of the input have been read


def no_progress(_: int) -> None:
    pass


def _unpacked(file: io.BufferedReader) -> tuple[io.BufferedIOBase, str]:
    magic = file.peek(6)
    if magic.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file), "gzip"
    if magic.startswith(b"\xfd7zXZ\0"):
        return lzma.LZMAFile(file), "xz"
    return file, "plain"


def _blocks(path: Path, progress: Progress, faults: list[str]) -> Iterator[bytes]:
    with path.open("rb") as file:
        stream, packing = _unpacked(file)
        done = 0
        try:
            # Unlike read(), read1() hands over all that precedes a fault.
            while block := stream.read1(CHUNK):
                progress(file.tell() - done)
                done = file.tell()
                yield block
        except EOFError:
            faults.append(f"The {packing} stream is cut short.")
        except (gzip.BadGzipFile, zlib.error, lzma.LZMAError) as error:
            message = f"{path} holds damaged {packing} data ({error}). Copy or capture it again."
            raise StreamscopeError(message) from error


class Text:
    """A window on a file's text: `buffer` grows at its end and is consumed from its start."""

    def __init__(self, path: Path, progress: Progress = no_progress) -> None:
        self.path = path
        self.buffer = ""
        self.ended = False
        self.replaced = 0  # characters that stand for bytes that were not text
        self.faults: list[str] = []
        self._blocks = _blocks(path, progress, self.faults)
        self._decoder: codecs.IncrementalDecoder | None = None

    def fill(self, wanted: int) -> None:
        """Reads until the buffer holds `wanted` characters, or the file ends."""
        parts, held = [self.buffer], len(self.buffer)
        while held < wanted and not self.ended:
            block = self._next_block()
            self.ended = not block
            if self._decoder is None:
                self._decoder = codecs.getincrementaldecoder(json.detect_encoding(block))("mark")
            marked = self._decoder.decode(block, self.ended)
            self.replaced += marked.count(_MARK)
            parts.append(marked.replace(_MARK, "\ufffd"))
            held += len(parts[-1])
        self.buffer = "".join(parts)

    def _next_block(self) -> bytes:
        try:
            return next(self._blocks, b"")
        except OSError as error:
            raise StreamscopeError(f"{self.path} cannot be read: {error.strerror}.") from error

    def drop(self, count: int) -> None:
        self.buffer = self.buffer[count:]


def whole_text(path: Path) -> str:
    """For the small JSON files, which are decoded in one piece."""
    text = Text(path)
    text.fill(LARGEST_DOCUMENT)
    if not text.ended:
        raise StreamscopeError(f"{path} is too large: it exceeds {LARGEST_DOCUMENT // 2**20} MiB.")
    return text.buffer
