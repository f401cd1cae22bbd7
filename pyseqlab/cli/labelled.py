"""The commands that take labelled data all read it here."""

import os
import warnings
from typing import Any

from pyseqlab.cli.console import say
from pyseqlab.formats.corpus import read_corpus
from pyseqlab.formats.exports import is_export, read_export
from pyseqlab.formats.layout import Request
from pyseqlab.models.gold import SpanLabelWarning
from pyseqlab.models.raw_text.annotations import SpanWarning
from pyseqlab.reports.remarks import describe_corpus, describe_export, export_changes


def read_labelled(paths: list[str], request: Request, scheme: str | None, *, with_texts: bool = False) -> Any:
    """Read a Corpus, or for an extractor an Export, and say on standard error what it holds."""
    if "-" in paths:
        raise ValueError("only predict takes '-' for standard input: save the data, and name the file")
    if request.unknown is not None and request.unit != "sentence":
        raise ValueError("--unknown marks the tags of tokens, and this model is no tagger: leave it out")
    name = paths[0] + (f" and {len(paths) - 1:,} more" if paths[1:] else "")
    data: Any
    if request.unit == "text":
        data = read_export(paths, request)
        if data.left_out and not data.inputs:
            raise ValueError(f"{name}: no text has spans at offsets; {next(export_changes(data))}")
        remarks = describe_export(data, request)
    elif not request.documents and is_export(paths, request):
        raise ValueError(f"{name}: these are spans at offsets, not tags of tokens: train --model extractor")
    else:
        data = read_corpus(paths, request, with_texts=with_texts)
        remarks = describe_corpus(data, request, scheme)
    if not data.inputs:
        kind = "folder" if os.path.isdir(paths[0]) else "file"
        raise ValueError(f"{name}: the {kind} is empty: give one with labelled data")
    for remark in remarks:
        say(f"{name}: {remark}")
    for category in SpanLabelWarning, SpanWarning:  # Training would say the same, without files and lines.
        warnings.simplefilter("ignore", category)
    return data
