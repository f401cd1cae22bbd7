"""Read annotation tools' exports, and report what an extractor cannot learn from them as it stands."""

from pyseqlab.errors import warn
from pyseqlab.formats.corpus import Paths
from pyseqlab.formats.layout import Request
from pyseqlab.models.raw_text.annotations import SpanWarning, gold_spans


def read_spans(
    path: Paths,
    *,
    column: str | None = None,
    inputs: str | None = None,
    offsets: str | None = None,
    encoding: str = "utf-8",
) -> tuple[list[str], list[list[tuple[int, int, str]]]]:
    """(texts, spans) from an export of doccano, Prodigy, Label Studio, spaCy or brat.

    Each text has a list of (start, end, label) in text order, trimmed of white space and without repeats.
    Offsets count Python characters of that text, however the tool counted them. A `SpanWarning` says what
    was left out, and what `SpanExtractor.fit` will widen or leave out. A faulty record is a ValueError.

    `path` is a file, a folder of files, or a list of either.
    `column` is the JSON key of the spans, `inputs` that of the text, and `offsets` is "characters" or
    "utf-16". What is left as None is recognised from the data.
    """
    # Imported here, so that programs which read no export start sooner.
    from pyseqlab.formats.exports.corpus import read_export
    from pyseqlab.reports.corpus import export_changes

    export = read_export(path, Request("text", None, column, inputs, encoding=encoding, offsets=offsets))
    if changes := "; ".join(export_changes(export)):
        warn(changes, SpanWarning)
    spans = gold_spans(export.inputs, export.labels)
    return export.inputs, [[(span.start, span.end, span.label) for span in row] for row in spans]
