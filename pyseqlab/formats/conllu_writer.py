"""Write tagged raw text as CoNLL-U, from which the text and its spacing can be rebuilt."""

from collections.abc import Collection, Iterator
from functools import cache
from itertools import groupby
from typing import Any
from unicodedata import normalize

from pyseqlab.formats.conllu import NAMES, UNIVERSAL_TAGS
from pyseqlab.formats.layout import LABEL_JOINER, Layout
from pyseqlab.spans import Span

_TAG_COLUMNS = NAMES[2:9]
_ESCAPES = {" ": r"\s", "\t": r"\t", "\r": r"\r", "\n": r"\n"}


def label_columns(labels: Collection[Any], trained: Layout | None) -> list[str]:
    """The columns that a model was trained on; else UPOS if its labels are those tags, else XPOS."""
    if trained and trained.format == "conllu" and trained.names:
        names = [trained.names[i] for i in trained.label_columns]
        if names and set(names) <= set(_TAG_COLUMNS):
            return names
    return ["upos" if set(labels) <= UNIVERSAL_TAGS else "xpos"]


class ConlluWriter:
    """Numbers the sentences of one text after another. A text is written in NFC, as the format demands."""

    def __init__(self, columns: list[str]) -> None:
        self.columns, self.n_sentences = columns, 0
        self.unwritten = ""
        """White space that no token has come before."""
        self._cells = cache(self._cells_of)

    def write(self, text: str, sentences: list[list[Span]]) -> str:
        if not sentences:
            self.unwritten += text
            return ""
        self.unwritten += text[: sentences[0][0].start]
        stops = [words[0].start for words in sentences[1:]] + [len(text)]
        lines = (line for pair in zip(sentences, stops, strict=True) for line in self._lines(text, *pair))
        return normalize("NFC", "".join(lines))

    def _lines(self, text: str, sentence: list[Span], stop: int) -> Iterator[str]:
        """A sentence, whose last white space runs to `stop`."""
        self.n_sentences += 1
        yield f"# sent_id = {self.n_sentences}\n"
        yield f"# text = {_on_one_line(text[sentence[0].start : sentence[-1].end])}\n"
        tokens = [list(words) for _, words in groupby(sentence, lambda word: word.start)]
        number = 1
        for words, next_start in zip(tokens, [words[0].start for words in tokens[1:]] + [stop], strict=True):
            start, end, label, _, _ = words[0]
            form, gap = text[start:end], text[end:next_start]
            if form.isalnum() and gap == " " and not self.unwritten:
                misc = "_"
            else:
                misc, form = self._misc(form, gap), _on_one_line(form)
            if len(words) == 1:
                yield f"{number}\t{form}\t{self._cells(label)}\t{misc}\n"
            else:
                yield f"{number}-{number + len(words) - 1}\t{form}" + "\t_" * 7 + f"\t{misc}\n"
                for i, word in enumerate(words, number):
                    yield f"{i}\t{_on_one_line(word.text)}\t{self._cells(word.label)}\t_\n"
            number += len(words)
        yield "\n"

    def _misc(self, form: str, gap: str) -> str:
        notes = [] if gap else ["SpaceAfter=No"]
        notes += [f"SpacesAfter={_escaped(gap)}"] if gap not in ("", " ") else []
        notes += [f"SpacesBefore={_escaped(self.unwritten)}"] if self.unwritten else []
        notes += [f"SpacesInToken={_escaped(form)}"] if form != _on_one_line(form) else []
        self.unwritten = ""
        return "|".join(notes) or "_"

    def _cells_of(self, label: Any) -> str:
        parts = str(label).split(LABEL_JOINER, len(self.columns) - 1)
        if any(part.split() != [part] for part in parts):
            raise ValueError(f"CoNLL-U cannot hold the white space in the label {label!r}: ask for --json")
        cells = dict(zip(self.columns, parts, strict=False))
        return "\t".join(cells.get(name, "_") for name in _TAG_COLUMNS)


def _on_one_line(text: str) -> str:
    return " ".join(text.replace("\ufeff", " ").split())


def _escaped(text: str) -> str:
    text = text.replace("\\", r"\\").replace("|", r"\p")
    return "".join(
        _ESCAPES.get(c) or (f"\\u{ord(c):04X}" if c.isspace() or c == "\ufeff" else c) for c in text
    )
