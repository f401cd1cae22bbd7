"""Read a text file or a pipe, gzipped or not, as blocks of UTF-8, as lines, or as passages of raw text."""

import codecs
import contextlib
import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from pyseqlab.limits import MAX_RECORD_BYTES, MAX_TEXT_LENGTH
from pyseqlab.storage.atomic import PathLike
from pyseqlab.text._wrapping import Unwrapper

BLOCK_BYTES = 2**18
"""A block is this small so that its tokens stay in the CPU's cache until they are tagged."""

# A file's layout is decided from its first lines, up to the smaller of these two amounts.
SAMPLE_BYTES = 2**17
SAMPLE_LINES = 2000

JSON_LINE = re.compile(rb'(\xef\xbb\xbf)?[\s,]*([\[{][\[{\s]*"|<)')
"""A line that starts as JSON or XML does may hold a whole corpus. Any other line holds one text at most."""

PARQUET, ARROW, SPACY = "a Parquet file", "an Arrow file", "compressed data, such as spaCy's"

_BINARY_KINDS = {
    rb"PAR1\x15": PARQUET,
    rb"ARROW1\0\0|\xff{4}": ARROW,
    rb"x[\x01\x9c\xda].*?[\0-\x08]": SPACY,
    rb"PK\x03\x04.*?(xl/|word/|Content_Types|mimetype)|\xd0\xcf\x11": "an office file: save it as CSV",
    rb"PK\x03\x04|.{257}ustar[\0 ][\d ]": "an archive, zip or tar: unpack it, and name the folder",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed, and not by gzip: unpack it",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.*?\0|II\*\0|MM\0\*|RIFF.{4}WEBP": "a picture",
    rb"%PDF-\d": "a PDF file: save its text",
    rb"SQLite format 3\0": "a database: export its records",
    rb"\x80[\x02-\x05]|.*?\0{6}": "binary data",
}

_LINE = re.compile(r"[^\r\n]+|(?:^|(?<=\n)|(?<=\r)(?!\n))(?=[\r\n])")
_PARAGRAPH = re.compile(r"[^\r\n]*?\S[^\r\n]*(?:(?:\r\n|\n|\r)[^\S\r\n]*\S[^\r\n]*)*|[^\r\n]+")
_TO_LAST_END = {
    "line": re.compile(r".*[\r\n]", re.DOTALL),
    "paragraph": re.compile(r".*(?:^|\n|\r(?!\n))[ \t]*(?:\r\n|\n|\r)", re.DOTALL),
    "text": re.compile(r"(?!)"),
}


def option(name: str) -> str:
    """Name an option for a message. The readers in Python have each of them but --groups."""
    return "--groups" if name == "groups" else f"--{name.replace('_', '-')} (in Python, {name}=)"


class NotTextError(ValueError):
    """A file holds a picture, an archive or other binary data."""


def _binary_kind(start: bytes) -> str | None:
    return next((kind for sign, kind in _BINARY_KINDS.items() if re.match(sign, start[:512], re.S)), None)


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
    """This reads a binary stream once, and never waits for more input than its caller needs."""

    def __init__(self, file: io.BufferedReader, name: str, encoding: str) -> None:
        self.name, self.encoding = name, codec_name(encoding)
        self.suffix = suffix_of(name)
        self.newline = b"\n"
        """A line ends in LF, unless the stream's first lines end in bare carriage returns."""
        self.is_between_blocks = False
        """This is true when `lines` has given all that has arrived, so its next line may take a while."""
        self.file = file
        self._unread = self._cut_at_line_ends(self._read())
        self._head = b""

    def fault(self, line: int | None, problem: str) -> ValueError:
        return ValueError(f"{self.name}, line {line}: {problem}" if line else f"{self.name}: {problem}")

    @contextlib.contextmanager
    def naming_errors(self, line: int | None = None) -> Iterator[None]:
        """Put the file's name, and the line if one is given, before the message of any ValueError."""
        try:
            yield
        except ValueError as error:
            raise self.fault(line, str(error)) from None

    def binary_kind(self) -> str | None:
        """Say what a file is, if its first bytes show that it is not text."""
        return None if self._head else _binary_kind(self.file.peek(512).partition(b"\x1f\x8b")[0])

    def _read(self) -> Iterator[bytes]:
        file = gzip.GzipFile(fileobj=self.file) if self.file.peek(1)[:1] == b"\x1f" else self.file
        read = file.read if self.file.seekable() else file.read1
        decoder = codecs.getincrementaldecoder(self.encoding)()
        line = 1
        for n_read in count():
            try:
                raw = read(BLOCK_BYTES)
                if not n_read and (kind := _binary_kind(raw)):
                    raise NotTextError(f"{self.name}: this is not text, but {kind}")
                text = decoder.decode(raw, not raw)
                block = raw if self.encoding == "utf-8" else text.encode()
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise self.fault(None, f"the gzip data is damaged ({error}): fetch the file again") from None
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    line += error.object.count(b"\n", 0, error.start)
                raise self._misencoded(line) from None
            # UTF-16 without its mark is valid UTF-8, with a NUL beside each line break.
            if line == 1 and 0 < block.count(b"\n") == max(block.count(b"\0\n"), block.count(b"\n\0")):
                raise self._misencoded(line)
            if not raw:
                return
            # numpy counts the line breaks more quickly than bytes.count does.
            line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            yield block

    def _misencoded(self, line: int) -> ValueError:
        remedy = f"name its encoding, such as latin-1 or utf-16, with {option('encoding')}"
        return self.fault(line, f"this is not {self.encoding} text: {remedy}")

    def head(self, is_enough: Callable[[bytes], bool]) -> bytes:
        """Give the first lines without using them up. On a pipe, `is_enough` can end the wait for more."""
        while len(self._head) < SAMPLE_BYTES and (self.file.seekable() or not is_enough(self._head)):
            if not (block := next(self._unread, b"")):
                break
            self._head += block
        head = self._head[: self._head.find(self.newline, SAMPLE_BYTES) + 1 or None]
        *_, surplus = lines = head.split(self.newline, SAMPLE_LINES)
        return head[: len(head) - len(surplus)] if len(lines) > SAMPLE_LINES else head

    def blocks(self) -> Iterator[bytes]:
        """Yield the whole stream, in blocks that end at a line break or at the end of the stream."""
        return chain([self._head] if self._head else [], self._unread)

    def text(self) -> str:
        """Read every character, with the line ends and any byte-order mark as they are."""
        return b"".join(self.blocks()).decode()

    def _cut_at_line_ends(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        pending, n_characters, first = bytearray(), 0, True
        for block in blocks:
            if first and b"\n" not in block and b"\r" in block[:-1]:
                self.newline = b"\r"
            if cut := block.rfind(self.newline) + 1:
                n_characters, first = 0, False
                yield b"".join([pending, memoryview(block)[:cut]])
                pending.clear()
            pending += block[cut:]
            n_characters += len(block[cut:].decode(errors="ignore"))
            if n_characters > MAX_TEXT_LENGTH and not JSON_LINE.match(pending):
                raise self.fault(None, f"a line is longer than the limit of {MAX_TEXT_LENGTH:,} characters")
            if len(pending) > MAX_RECORD_BYTES:
                raise self.fault(None, f"a line is longer than the limit of {MAX_RECORD_BYTES:,} bytes")
        if pending:
            yield bytes(pending)

    def lines(self) -> Iterator[str]:
        """Yield every line, with its end. Form feeds, U+0085 and the like end no line."""
        for block in self.blocks():
            *lines, last = io.BytesIO(block) if self.newline == b"\n" else block.splitlines(keepends=True)
            self.is_between_blocks = False
            yield from map(bytes.decode, lines)
            self.is_between_blocks = True
            yield last.decode()


@contextlib.contextmanager
def open_text(file: PathLike | io.BufferedReader, encoding: str) -> Iterator[TextStream]:
    """Open a path, or wrap a binary stream, which is left open and is called standard input in messages."""
    if isinstance(file, str | bytes | os.PathLike):
        with open(name := os.fsdecode(file), "rb") as opened:
            yield TextStream(opened, name, encoding)
    else:
        yield TextStream(file, "standard input", encoding)


def read_text(path: PathLike, encoding: str) -> str:
    with open_text(path, encoding) as stream:
        return stream.text()


class Passage(NamedTuple):
    """A passage is some raw text, with the line and the character of its file at which it starts."""

    text: str
    line: int
    offset: int

    def split(self, *, wrapped: bool) -> Iterator["Passage"]:
        """Yield each line, or if the text is hard-wrapped each paragraph, without its last line break."""
        line, done = self.line, 0
        newline = "\n" if "\n" in self.text else "\r"
        for found in (_PARAGRAPH if wrapped else _LINE).finditer(self.text):
            line += self.text.count(newline, done, done := found.start())
            if not wrapped or found[0].strip():
                yield Passage(found[0], line, self.offset + done)


def read_passages(
    stream: TextStream, unit: str, *, unwrapper: Unwrapper | None = None
) -> Iterator[tuple[Passage, str]]:
    """Yield passages as they arrive, each with its unwrapped text. They add up to the input.

    A passage has whole units, where `unit` is "line", "paragraph" or "text". An unwrapper's wrapped lines
    count as one.
    """
    given, unwrapped, line, offset = "", "", 1, 0
    for text in map(bytes.decode, chain(stream.blocks(), [b""])):
        new = unwrapper.feed(text) if unwrapper else text
        ready = _TO_LAST_END[unit].match(new)
        cut = len(unwrapped) + ready.end() if ready else 0
        given += text
        unwrapped += new
        if (cut or len(given)) > MAX_TEXT_LENGTH:
            raise stream.fault(None, f"a {unit} is longer than the limit of {MAX_TEXT_LENGTH:,} characters")
        if not text:
            unwrapped, cut = unwrapped + (unwrapper.flush() if unwrapper else ""), len(given)
        if cut:
            yield Passage(given[:cut], line, offset), unwrapped[:cut]
            line, offset = line + given.count(stream.newline.decode(), 0, cut), offset + cut
            given, unwrapped = given[cut:], unwrapped[cut:]
