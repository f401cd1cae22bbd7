"""The raw text of each sentence in a file with a token on each row."""

import re
from collections.abc import Iterator

from pyseqlab.formats.layout import Block, Layout

_TEXT_COMMENT = re.compile(r"(?<![^\r\n\ufeff])#[ \t]*text[ \t]*=([^\r\n]*)")


class SentenceTexts:
    """Each sentence's `# text =` comment. Where CoNLL-U has none that fits, the tokens spell the text."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.can_spell = layout.format == "conllu" and {"id", "form"} <= set(layout.names)
        self.comments = bytearray()
        """What follows the last sentence so far. A block may end between a sentence and its comments."""

    def read(self, block: Block) -> Iterator[str | None]:
        if self.layout.format not in ("conllu", "columns") or self.layout.lists:
            yield from [None] * len(block.inputs)
            return
        slots_of_token = 2 * max(len(self.layout.label_columns), 1)
        newline = b"\n" if b"\n" in block.text else b"\r"
        start = n_tokens = 0
        for words in block.inputs:
            n_tokens += len(words)
            stop = block.text.find(newline, block.slots[slots_of_token * n_tokens - 1]) + 1 or len(block.text)
            yield self._text((self.comments + block.text[start:stop]).decode(), words)
            self.comments.clear()
            start = stop
        self.comments += block.text[start:]

    def _text(self, rows: str, words: list[str]) -> str | None:
        text = comment[1].strip() if (comment := _TEXT_COMMENT.search(rows)) else None
        if not self.can_spell or (text and _unspaced(text) == _unspaced("".join(map(str, words)))):
            return text
        spelled = _spelled(rows, self.layout)
        return text if text and _unspaced(text) == _unspaced(spelled) else spelled


def _unspaced(text: str) -> str:
    return "".join(text.split())


def _spelled(rows: str, layout: Layout) -> str:
    """The tokens, parted as their SpaceAfter says. A range such as `1-2` stands for its words."""
    pieces, covered = [], 0
    for row in re.split("[\r\n]", rows):
        cells = dict(zip(layout.names, row.split("\t"), strict=False))
        if id := re.fullmatch(r"[\ufeff ]*(\d{1,9})(?:-(\d{1,9}))? *", cells.get("id", "")):
            if int(id[1]) > covered:
                pieces += [cells.get("form", ""), "" if "SpaceAfter=No" in cells.get("misc", "") else " "]
            covered = max(covered, int(id[2] or 0))
    return "".join(pieces[:-1])
