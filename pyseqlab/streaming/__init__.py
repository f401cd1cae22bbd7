"""Label files and pipes a block at a time, so that memory does not grow with the input."""

import codecs
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from io import BufferedReader
from itertools import chain
from typing import Any, TypeGuard

from pyseqlab.formats.layout import Layout, Request
from pyseqlab.formats.text_input import codec_name
from pyseqlab.models.checks import check_integer
from pyseqlab.models.tagger import Tagger
from pyseqlab.storage.atomic import PathLike
from pyseqlab.streaming.job import ClassifierJob, Job
from pyseqlab.streaming.tagging import TaggerJob
from pyseqlab.threads import thread_count

File = PathLike | BufferedReader


def request_for(model: Any, **options: Any) -> Request:
    """Make the request that reads a file as a fitted model needs it. `options` are those of `read_tagged`."""
    if hasattr(model, "matches"):  # This tells an extractor without the wait for importing its class.
        return Request("text", **options).with_training(model.labels_, 1, None)
    trained = Layout.saved_in(model.metadata_)
    if not isinstance(model, Tagger):
        return Request("document", **options).with_training(model.labels_, 1, trained)
    if model.token_kind_ == "features":
        raise ValueError("the model reads hand-made features, so use it from Python, with pyseqlab.load")
    request = Request("sentence", **options).with_training(model.labels_, model.n_columns_, trained)
    return request._replace(count_words=lambda text: _count_words(model, text))


def _count_words(tagger: Tagger, text: str) -> int:
    """Count the tagger's words in a text, so that a line of Chinese is not taken for a single token."""
    try:
        return len({word.start for words in tagger.predict_text(text) for word in words})
    except ValueError:  # The tagger reads columns, or can give these words no tags.
        return 1


def predict_files(
    model: Any,
    files: File | Iterable[File],
    *,
    append: bool = False,
    as_json: bool = False,
    confidence: bool = False,
    nbest: int | None = None,
    conllu: bool = False,
    wrapped: bool = False,
    min_confidence: float | None = None,
    labels: Collection[str] | None = None,
    recall: float | None = None,
    redact: bool = False,
    parse: bool = False,
    to: str | None = None,
    most_doubtful: int | None = None,
    n_jobs: int | None = 1,
    **options: Any,
) -> Iterator[bytes]:
    """Yield the input with the model's labels in it, a block at a time, as `pyseqlab predict` writes it.

    `files` is a path, a folder, a binary stream, or a list of these. `options` are those of `read_tagged`.
    A column is added, unless `column` names one to replace and `append` is false. The answer is in the
    input's format and encoding. With `as_json`, `confidence` or `nbest` it is JSON Lines, and with `conllu`
    CoNLL-U; those, and an extractor's answers, are in UTF-8. With `wrapped` the input is raw text, in which
    only a blank line is a break. `min_confidence`, `labels` and `recall` are those of an extractor's
    `predict`, and `redact` and `parse` ask for its methods of those names.
    `to` names an annotation tool to write pre-annotations for: of every text, or of the `most_doubtful`.
    """
    request = request_for(model, labelled=False, **options)
    if nbest is not None:
        check_integer("nbest", nbest, at_least=1)
    if wrapped:
        if request.format not in (None, "raw"):
            raise ValueError("--wrapped is for raw text: leave out --format")
        request = request._replace(format="raw")
    kind: Callable[..., Job] = ClassifierJob if request.documents else TaggerJob
    if extracts := request.unit == "text":
        from pyseqlab.streaming.extracting import ExtractorJob

        kind, request = ExtractorJob, request._replace(unit="document", labels=frozenset())
    elif redact or parse or (min_confidence, labels, recall) != (None, None, None):
        raise ValueError("--min-confidence, --labels, --recall, --redact and --parse are for extractors")
    if redact + parse + bool(to) > 1 or (parse and (min_confidence, recall) != (None, None)):
        raise ValueError("give one of --redact, --parse and --to; --parse chooses its own spans")
    if redact or parse:
        from pyseqlab.streaming.records import ParsingJob
        from pyseqlab.streaming.redacting import RedactingJob

        kind = RedactingJob if redact else ParsingJob
    if to or most_doubtful is not None:
        from pyseqlab.streaming.annotating import AnnotatingJob

        kind = partial(AnnotatingJob, tool=to or "", most_doubtful=most_doubtful)
        request = request._replace(unit="document")
    as_json = as_json or confidence or nbest is not None
    files = [files] if isinstance(files, str | os.PathLike | BufferedReader) else list(files)
    job = kind(
        model=model,
        request=request,
        append=append,
        as_json=as_json,
        confidence=confidence,
        nbest=nbest,
        conllu=conllu,
        wrapped=wrapped,
        choices={"min_confidence": min_confidence, "labels": labels, "recall": recall},
        n_threads=thread_count(n_jobs),
        has_many_files=len(files) > 1 or any(map(_is_folder, files)),
    )
    answers = chain.from_iterable(job.label_folder(x) if _is_folder(x) else job.label_file(x) for x in files)
    answers = chain(answers, job.finish())
    is_utf8 = to or as_json or conllu or extracts or codec_name(request.encoding) == "utf-8"
    return answers if is_utf8 else _encoded(answers, request.encoding)


def _is_folder(file: File) -> TypeGuard[PathLike]:
    return isinstance(file, str | os.PathLike) and os.path.isdir(file)


def _encoded(answers: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    try:
        yield from codecs.iterencode(map(bytes.decode, answers), encoding)
    except UnicodeError:
        raise ValueError(f"a label cannot be written in {encoding}: ask for --json") from None
