"""Raw text, which a model splits for itself: read in passages, and written back with tags."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pyseqlab.formats.stream import TextStream
from pyseqlab.limits import MAX_TEXT_LENGTH

_LINE = re.compile(r"[^\r\n]+|(?:^|(?<=\n)|(?<=\r)(?!\n))(?=[\r\n])")
_PARAGRAPH = re.compile(r"[^\r\n]*?\S[^\r\n]*(?:(?:\r\n|\n|\r)[^\S\r\n]*\S[^\r\n]*)*|[^\r\n]+")
_TO_LAST_BLANK_LINE = re.compile(r".*(?:^|\n|\r(?!\n))[ \t]*(?:\r\n|\n|\r)", re.DOTALL)


class Passage(NamedTuple):
    """Some text, with the line and the character of its file at which it starts."""

    text: str
    line: int
    offset: int

    def parts(self, *, wrapped: bool) -> Iterator["Passage"]:
        """Each line, or if the text is hard-wrapped each paragraph, without its last line break."""
        line, done = self.line, 0
        newline = "\n" if "\n" in self.text else "\r"
        for part in (_PARAGRAPH if wrapped else _LINE).finditer(self.text):
            line += self.text.count(newline, done, done := part.start())
            if not wrapped or part[0].strip():
                yield Passage(part[0], line, self.offset + done)


def read_passages(stream: TextStream, *, wrapped: bool) -> Iterator[Passage]:
    """Runs of whole lines, or of whole paragraphs, as they arrive. They add up to the input."""
    held: list[str] = []
    line, offset, n_held, newline = 1, 0, 0, ""
    for text in map(bytes.decode, stream.chunks()):
        ready = _TO_LAST_BLANK_LINE.match(text) if wrapped else None
        cut = len(text) if not wrapped else ready.end() if ready else 0
        if n_held + (cut or len(text)) > MAX_TEXT_LENGTH:
            unit = "paragraph" if wrapped else "line"
            raise stream.fault(None, f"a {unit} is longer than the limit of {MAX_TEXT_LENGTH:,} characters")
        if cut:
            passage, newline = Passage("".join([*held, text[:cut]]), line, offset), stream.newline.decode()
            yield passage
            held, line, offset, n_held = [], line + passage.text.count(newline), offset + len(passage.text), 0
        held.append(text[cut:])
        n_held += len(text) - cut
    if n_held:
        yield Passage("".join(held), line, offset)
