"""A text file or pipe, gzipped or not, delivered as UTF-8 a chunk at a time."""

import codecs
import contextlib
import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from pyseqlab.limits import MAX_RECORD_BYTES, MAX_TEXT_LENGTH

PathLike = str | os.PathLike[str]

CHUNK_BYTES = 2**18
"""Small enough that a chunk's tokens stay in the CPU's cache until they are tagged."""

SAMPLE_BYTES = 2**17
SAMPLE_LINES = 2000

JSON_LINE = re.compile(rb'(\xef\xbb\xbf)?[\s,]*[\[{][\[{\s]*"')
"""The start of a line of JSON. Such a line may hold a whole corpus, and any other holds one text at most."""


def option(name: str) -> str:
    """How messages name an option of both the command line and the readers."""
    return f"--{name} (in Python, {name}=)"


def suffix_of(path: PathLike) -> str:
    return os.path.splitext(os.fsdecode(path).lower().removesuffix(".gz"))[1]


def codec_name(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}: try utf-8, utf-16 or latin-1") from None
    # The readers step over a byte-order mark themselves, so that `predict` can keep it.
    return codecs.lookup(encoding).name.removesuffix("-sig")


class TextStream:
    """One pass over a binary stream. It never waits for more input than its caller needs."""

    def __init__(self, file: io.BufferedReader, name: str, encoding: str, *, n_threads: int = 1) -> None:
        """Chunks grow with the number of threads that will share each one."""
        self.name, self.encoding = name, codec_name(encoding)
        self.suffix = suffix_of(name)
        self.newline = b"\n"
        """What ends a line: LF, unless the stream starts with only carriage returns."""
        self.is_between_chunks = False
        """Whether `lines` has given all that has arrived, so that its next line may take a while."""
        self._file, self._chunk_bytes = file, CHUNK_BYTES * n_threads
        self._unread = self._cut_at_line_ends(self._read())
        self._head = b""

    def fault(self, line: int | None, problem: str) -> ValueError:
        return ValueError(f"{self.name}, line {line}: {problem}" if line else f"{self.name}: {problem}")

    def _read(self) -> Iterator[bytes]:
        file = gzip.GzipFile(fileobj=self._file) if self._file.peek(1)[:1] == b"\x1f" else self._file
        read = file.read if self._file.seekable() else file.read1
        decoder = codecs.getincrementaldecoder(self.encoding)()
        line = 1
        while True:
            try:
                raw = read(self._chunk_bytes)
                text = decoder.decode(raw, not raw)
                chunk = raw if self.encoding == "utf-8" else text.encode()
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise self.fault(None, f"the gzip data is damaged ({error}): fetch the file again") from None
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    line += error.object.count(b"\n", 0, error.start)
                raise self._misencoded(line) from None
            # UTF-16 without its mark is valid UTF-8, with a NUL beside each line break.
            if line == 1 and 0 < chunk.count(b"\n") == max(chunk.count(b"\0\n"), chunk.count(b"\n\0")):
                raise self._misencoded(line)
            if not raw:
                return
            line += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))  # Beats bytes.count.
            yield chunk

    def _misencoded(self, line: int) -> ValueError:
        cure = f"name its encoding, such as latin-1 or utf-16, with {option('encoding')}"
        return self.fault(line, f"this is not {self.encoding} text: {cure}")

    def head(self, is_enough: Callable[[bytes], bool]) -> bytes:
        """The first lines, which are not used up. On a pipe, `is_enough` can end the wait for more."""
        while len(self._head) < SAMPLE_BYTES and (self._file.seekable() or not is_enough(self._head)):
            if not (chunk := next(self._unread, b"")):
                break
            self._head += chunk
        head = self._head[: self._head.find(self.newline, SAMPLE_BYTES) + 1 or None]
        *_, surplus = lines = head.split(self.newline, SAMPLE_LINES)
        return head[: len(head) - len(surplus)] if len(lines) > SAMPLE_LINES else head

    def chunks(self) -> Iterator[bytes]:
        """The whole stream, in pieces that end at a line break or at the end of the stream."""
        return chain([self._head] if self._head else [], self._unread)

    def _cut_at_line_ends(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        pending, n_characters, first = bytearray(), 0, True
        for chunk in chunks:
            if first and b"\n" not in chunk and b"\r" in chunk[:-1]:
                self.newline = b"\r"
            if cut := chunk.rfind(self.newline) + 1:
                n_characters, first = 0, False
                yield b"".join([pending, memoryview(chunk)[:cut]])
                pending.clear()
            pending += chunk[cut:]
            n_characters += len(chunk[cut:].decode(errors="ignore"))
            if n_characters > MAX_TEXT_LENGTH and not JSON_LINE.match(pending):
                raise self.fault(None, f"a line is longer than the limit of {MAX_TEXT_LENGTH:,} characters")
            if len(pending) > MAX_RECORD_BYTES:
                raise self.fault(None, f"a line is longer than the limit of {MAX_RECORD_BYTES:,} bytes")
        if pending:
            yield bytes(pending)

    def lines(self) -> Iterator[str]:
        """Every line, with its end. Form feeds, U+0085 and the like end no line."""
        for chunk in self.chunks():
            *lines, last = io.BytesIO(chunk) if self.newline == b"\n" else chunk.splitlines(keepends=True)
            self.is_between_chunks = False
            yield from map(bytes.decode, lines)
            self.is_between_chunks = True
            yield last.decode()


@contextlib.contextmanager
def open_text(path: PathLike, encoding: str, *, n_threads: int = 1) -> Iterator[TextStream]:
    name = os.fsdecode(path)
    with open(name, "rb") as file:
        yield TextStream(file, name, encoding, n_threads=n_threads)


def read_text(path: PathLike, encoding: str) -> str:
    """Every character of a file, with its line ends and any byte-order mark as they are."""
    with open_text(path, encoding) as stream:
        return b"".join(stream.chunks()).decode()
