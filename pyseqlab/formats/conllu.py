"""Read CoNLL-U, and CoNLL-U Plus, whose first line names its columns.

After the format itself come its two ties to raw text: reading the text of each sentence, and writing tagged
raw text so that its spacing can be rebuilt.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple
from unicodedata import is_normalized, normalize

import numpy as np

from pyseqlab.formats._rows import ColumnParser
from pyseqlab.formats._writers import conllu_rows
from pyseqlab.formats.layout import LABEL_JOINER, Layout, ParsedBlock
from pyseqlab.formats.roles import choose_columns
from pyseqlab.formats.sample import FORMAT_LINES, Format, Sample
from pyseqlab.formats.tables import spell_cells
from pyseqlab.spans import Offsets

NAMES = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")

_PLUS = re.compile(r"#\s*global\.columns\s*=\s*(\S.*)")
_WORD_LINE = re.compile(r"[\d.-]+(\t[^\t]*){5}\t[\d_]+(\t[^\t]*){3}\s*")
_TEXT_COMMENT = re.compile(r"(?<![^\r\n\ufeff])#[ \t]*text[ \t]*=([^\r\n]*)")
_TAG_COLUMNS = NAMES[2:9]
_ESCAPES = {" ": r"\s", "\t": r"\t", "\r": r"\r", "\n": r"\n"}

UNIVERSAL_TAGS = frozenset(
    "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X _".split()  # noqa: SIM905
)


def _is_conllu(sample: Sample) -> bool:
    lines = [line for line in islice(sample.lines.values(), FORMAT_LINES) if line[0] != "#"]
    n_word_lines = sum(bool(_WORD_LINE.fullmatch(line)) for line in lines)
    return bool(_PLUS.match(sample.first)) or 2 * n_word_lines > len(lines)


def _conllu_layout(sample: Sample) -> Layout:
    names = tuple(plus[1].lower().split()) if (plus := _PLUS.match(sample.first)) else NAMES
    usual = [names.index(name) for name in _usual_columns(sample.request.labels) if name in names]
    known = Layout("conllu", "\t", width=len(names), names=names)
    found = choose_columns(sample, known, sample.rows("\t"), usual_labels=usual)
    return found._replace(numbered=names[0] == "id")


def _spell_conllu(label: str | tuple[str, ...], layout: Layout) -> list[str]:
    if isinstance(label, tuple):  # These are the cells already.
        return list(label)
    if not layout.label_columns:
        remedy = "ask for --json, or name one to replace, as in --column misc"
        raise ValueError(f"no CoNLL-U column is known to be for this model's labels: {remedy}")
    return spell_cells(label, layout)


CONLLU = Format(_is_conllu, _conllu_layout, ColumnParser, _spell_conllu, (".conllu", ".conllup"))


def sentence_texts(blocks: list[ParsedBlock], layout: Layout) -> Iterator[str | None]:
    """Yield each sentence's `# text =` comment, or if none fits, a text rebuilt from CoNLL-U's tokens."""
    if layout.format not in ("conllu", "columns") or layout.lists:
        yield from (None for block in blocks for _ in block.inputs)
        return
    slots_of_token = 2 * max(len(layout.label_columns), 1)
    carried = bytearray()  # A block may end between a sentence's comments and its tokens.
    for block in blocks:
        newline = b"\n" if b"\n" in block.text else b"\r"
        start = n_tokens = 0
        for words in block.inputs:
            n_tokens += len(words)
            stop = block.text.find(newline, block.slots[slots_of_token * n_tokens - 1]) + 1 or len(block.text)
            yield _sentence_text((carried + block.text[start:stop]).decode(), words, layout)
            carried.clear()
            start = stop
        carried += block.text[start:]


def _sentence_text(rows: str, words: list[str], layout: Layout) -> str | None:
    text = comment[1].strip() if (comment := _TEXT_COMMENT.search(rows)) else None
    can_rebuild = layout.format == "conllu" and "id" in layout.names and "form" in layout.names
    if not can_rebuild or (text and _unspaced(text) == _unspaced("".join(map(str, words)))):
        return text
    rebuilt = _rebuild_text(rows, layout)
    return text if text and _unspaced(text) == _unspaced(rebuilt) else rebuilt


def _unspaced(text: str) -> str:
    return "".join(text.split())


def _rebuild_text(rows: str, layout: Layout) -> str:
    """Join the tokens as their SpaceAfter says. A range such as `1-2` stands for its words."""
    strings, covered = [], 0
    for row in re.split("[\r\n]", rows):
        cells = dict(zip(layout.names, row.split("\t"), strict=False))
        if id := re.fullmatch(r"[\ufeff ]*(\d{1,9})(?:-(\d{1,9}))? *", cells.get("id", "")):
            if int(id[1]) > covered:
                is_joined = "SpaceAfter=No" in cells.get("misc", "").strip().split("|")
                strings += [cells.get("form", ""), "" if is_joined else " "]
            covered = max(covered, int(id[2] or 0))
    return "".join(strings[:-1])


class Columns(NamedTuple):
    """These are the CoNLL-U columns that a tagger knows."""

    parts: Sequence[str]
    """A label joins the cells of these columns."""
    filled: Sequence[str]
    """The tagger answers with these. One that was asked for lemmas alone keeps its tags to itself."""

    @classmethod
    def of(cls, tagger: Any) -> "Columns":
        trained = Layout.saved_in(tagger.metadata_)
        parts = trained.label_column_names if trained else []
        parts = (
            parts if parts and set(parts) <= set(_TAG_COLUMNS) else _usual_columns(tagger.labels_) or ["xpos"]
        )
        is_hidden = tagger.has_lemmas_ and (tagger.metadata_.get("only_lemmas") or tagger.labels_ == ["_"])
        return cls(parts, ["lemma"] * tagger.has_lemmas_ + ([] if is_hidden else parts))

    def cells(self, label: Any) -> Mapping[str, str]:
        """Part a label into its cells. XPOS and FEATS may both hold `|`, and only features have a `=`."""
        return _cells(tuple(self.parts), str(label))


@lru_cache(4096)
def _cells(parts: tuple[str, ...], label: str) -> dict[str, str]:
    match = _match(parts, label)
    cells = match.groups() if match else label.split(LABEL_JOINER, len(parts) - 1)
    return dict(zip_longest(parts, cells, fillvalue="_"))


_CELLS = {
    "upos": r"([^|]*)",
    "xpos": r"(.+?)",
    "feats": r"(_|[^|=]+=[^|]+(?:\|[^|=]+=[^|]+)*)",
}


def _match(parts: Sequence[str], label: Any) -> re.Match[str] | None:
    return re.fullmatch(r"\|".join(_CELLS.get(name, _CELLS["xpos"]) for name in parts), str(label))


def _usual_columns(labels: Collection[Any]) -> list[str]:
    """Name the columns of labels that begin with a universal tag, or else none."""
    pairs = [str(label).partition(LABEL_JOINER)[::2] for label in labels]
    if not all(tag in UNIVERSAL_TAGS for tag, _ in pairs):
        return []
    rests = [rest for _, rest in pairs if rest]
    choices = [["feats"], ["xpos", "feats"], ["xpos"]] if rests else []
    return ["upos", *next((parts for parts in choices if all(_match(parts, x) for x in rests)), [])]


class TaggedText(NamedTuple):
    """This is some raw text, with each sentence's words, their tags, and perhaps their lemmas."""

    text: str
    words: list[list[str]]
    tags: list[Any]
    offsets: Offsets
    lemmas: list[list[str]] | None = None


class ConlluWriter:
    """This writes one tagged text after another, in NFC as the format demands, and numbers the sentences."""

    def __init__(self, columns: Columns) -> None:
        self.columns, self.n_sentences = columns, 0
        self.unwritten = ""
        """This white space waits for the next token, since no token came before it."""
        self._cells = cache(self._cells_of)

    def write(self, tagged: TaggedText) -> bytes:
        text, words, tags, offsets, lemmas = tagged
        if "lemma" in self.columns.parts:  # A model of format 2 has its lemmas in its labels.
            lemmas = [[self.columns.cells(tag)["lemma"] for tag in row] for row in tags]
        before, first_id = self.unwritten, self.n_sentences + 1
        self.unwritten, self.n_sentences = "" if tags else before + text, self.n_sentences + len(tags)
        given = text, words, tags, lemmas, offsets
        rows = conllu_rows(*given, first_id=first_id, before=before, cells_of=self._cells, misc_of=_misc)
        if is_normalized("NFC", text) and is_normalized("NFC", " ".join(map(" ".join, lemmas or ()))):
            return rows
        return normalize("NFC", rows.decode()).encode()

    def write_tokens(self, sentences: list[Any], tags: list[Any], lemmas: list[list[str]] | None) -> bytes:
        """Write sentences that came without a text, as if a space followed each word."""
        words = [
            [(x if isinstance(x, str) else x[0]).strip() or "_" for x in row] for row in sentences if row
        ]
        flat = list(chain.from_iterable(words))
        ends = np.cumsum([len(word) + 1 for word in flat]) - 1
        offsets = np.array([ends - [*map(len, flat)], ends], np.int32).T.copy()
        tags, lemmas = [row for row in tags if row], [row for row in lemmas or () if row]
        return self.write(TaggedText(" ".join([*flat, ""]), words, tags, offsets, lemmas))

    def _cells_of(self, label: Any) -> bytes:
        cells = {
            name: cell for name, cell in self.columns.cells(label).items() if name in self.columns.filled
        }
        if any(cell.split() != [cell] for cell in cells.values()):
            raise ValueError(f"CoNLL-U cannot hold the white space in the label {label!r}: ask for --json")
        row = "\t".join(["", *(cells.get(name, "_") for name in _TAG_COLUMNS[1:]), ""])
        return normalize("NFC", row).encode(errors="replace")


@lru_cache(64)
def _misc(before: str, form: str, after: str) -> bytes:
    notes = [] if after else ["SpaceAfter=No"]
    notes += [f"SpacesAfter={_escaped(after)}"] if after not in ("", " ") else []
    notes += [f"SpacesBefore={_escaped(before)}"] if before else []
    notes += [f"SpacesInToken={_escaped(form)}"] if form else []
    return "|".join(notes).encode(errors="replace") or b"_"


def _escaped(text: str) -> str:
    text = text.replace("\\", r"\\").replace("|", r"\p")
    return "".join(
        _ESCAPES.get(c) or (f"\\u{ord(c):04X}" if c.isspace() or c == "\ufeff" else c) for c in text
    )
