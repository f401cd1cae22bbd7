"""CoNLL-U, and CoNLL-U Plus, whose first line names its columns."""

import re
from itertools import islice

from pyseqlab.formats import delimited
from pyseqlab.formats._scan import ColumnScanner
from pyseqlab.formats.layout import Layout
from pyseqlab.formats.roles import choose_columns
from pyseqlab.formats.sample import FORMAT_LINES, Format, Sample

NAMES = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")

_PLUS = re.compile(r"#\s*global\.columns\s*=\s*(\S.*)")
_WORD_LINE = re.compile(r"[\d.-]+(\t[^\t]*){5}\t[\d_]+(\t[^\t]*){3}\s*")
UNIVERSAL_TAGS = frozenset(
    "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X _".split()  # noqa: SIM905
)


def recognise(sample: Sample) -> bool:
    lines = [line for line in islice(sample.lines.values(), FORMAT_LINES) if line[0] != "#"]
    return bool(_PLUS.match(sample.first)) or 2 * sum(bool(_WORD_LINE.fullmatch(x)) for x in lines) > len(
        lines
    )


def layout(sample: Sample) -> Layout:
    names = tuple(plus[1].lower().split()) if (plus := _PLUS.match(sample.first)) else NAMES
    upos = [names.index("upos")] if "upos" in names and sample.request.labels <= UNIVERSAL_TAGS else []
    known = Layout("conllu", "\t", width=len(names), names=names)
    found = choose_columns(sample, known, sample.rows("\t"), usual_labels=upos)
    return found._replace(numbered=names[0] == "id")


def spell(label: str, layout: Layout) -> list[str]:
    if not layout.label_columns:
        cure = "ask for --json, or name one to replace, as in --column misc"
        raise ValueError(f"no CoNLL-U column is known to be for this model's labels: {cure}")
    return delimited.spell(label, layout)


FORMAT = Format(recognise, layout, ColumnScanner, spell, (".conllu", ".conllup"))
