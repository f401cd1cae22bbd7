"""Read labelled data whole: from a file, from several, from a folder, or from records in memory."""

import contextlib
import gc
import os
import re
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any

from pyseqlab.errors import warn
from pyseqlab.formats._rows import split_rows
from pyseqlab.formats.conllu import sentence_texts
from pyseqlab.formats.layout import LABEL_JOINER, NESTED_TAGS, Column, Layout, Notes, ParsedBlock, Request
from pyseqlab.formats.records.containers import find_records, records_in_memory
from pyseqlab.formats.records.examples import group_of, joined_rows, read_examples, read_tasks
from pyseqlab.formats.records.keys import are_for_extractor, find_columns
from pyseqlab.formats.records.markup import annotation_file
from pyseqlab.formats.records.record import Record
from pyseqlab.formats.records.tools import UNANNOTATED, annotated
from pyseqlab.formats.registry import find_layout, read_blocks
from pyseqlab.formats.roles import LABEL_NAMES, is_named
from pyseqlab.formats.rows import SEVERAL_CLASSES
from pyseqlab.formats.sample import Sample, filled_width
from pyseqlab.formats.text_input import TextStream, open_text, option, read_text, suffix_of
from pyseqlab.spans import is_span_label
from pyseqlab.storage.atomic import PathLike

Source = PathLike | Iterable[Any]
"""A source is a path, several paths, or records in memory."""

# The IMDB corpus keeps its unlabelled reviews in `unsup`. The rest is left by file managers.
_NOT_DATA = ("unsup", "__MACOSX", "Thumbs.db", "desktop.ini")
_ABOUT_THE_DATA = re.compile(r"(?i)(readme|licen[cs]e|copying|contents)(\..*)?|(dataset_info|state)\.json")


@dataclass
class Corpus:
    """A corpus holds sentences and tags, texts and classes, or texts and spans, with where they came from."""

    layout: Layout
    """This is the layout of the first file that has any data."""
    inputs: list[Any] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    distinct: set[str] = field(default_factory=set)
    lines: "array[int]" = field(default_factory=lambda: array("q"))
    """Each token, or each text, has the number of its line or its record here."""
    origins: list[tuple[int, str]] = field(default_factory=list)
    """Each file has here its first index in `lines`, and words such as `a.txt, line` that go before those."""
    texts: list[str | None] = field(default_factory=list)
    """If raw texts were asked for, each sentence has its own here, or None where its file has none."""
    groups: list[str] = field(default_factory=list)
    """If groups were asked for, each example has the name of its own here."""
    lemmas: list[Any] | None = None
    values: dict[int, dict[str, list[str]]] = field(default_factory=dict)
    """Each text whose spans were given as quotes has them here, also those that were not found in it."""
    notes: Notes = field(default_factory=Notes)

    def place(self, index: int) -> str:
        """Name the file and the line of a token or a text, whose index counts through the whole corpus."""
        origin = self.origins[bisect_right(self.origins, index, key=lambda origin: origin[0]) - 1][1]
        return f"{origin} {self.lines[index]}" if self.lines[index] else origin

    @property
    def places(self) -> list[str]:
        """Name the file and the first line of each example."""
        starts = [0, *accumulate(1 if isinstance(x, str) else len(x) for x in self.inputs)][:-1]
        return [self.place(min(start, len(self.lines) - 1)) for start in starts]

    def fault(self, problem: str, label: str | None = None) -> ValueError:
        """Make the error for a corpus of one file, which names the first line that has a label."""
        if label is None:
            return ValueError(f"{self.origins[0][1].rpartition(', ')[0]}: {problem}")
        labels = self.labels if isinstance(self.labels[0], str) else [*chain.from_iterable(self.labels)]
        return ValueError(f"{self.place(labels.index(label))}: {problem}")

    def add(self, record: Record, example: Any, labels: Any, request: Request) -> None:
        if not self.origins or self.origins[-1][1] != record.origin:
            self.origins.append((len(self.lines), record.origin))
        self.inputs.append(example)
        self.labels.append(labels)
        self.lines.fromlist([record.number] if type(example) is str else [record.number] * len(example))
        if request.groups is not None:
            self.groups.append(group_of(record, request.groups))

    @property
    def texts_to_learn(self) -> list[str] | None:
        """Give the raw texts, if the words came from them and splitting at spaces would not find those."""
        columns = [self.layout.names[i] for i in self.layout.input_columns if self.layout.names]
        if columns != ["form"] or not self.texts or None in self.texts:
            return None
        texts = [text or "" for text in self.texts]
        are_spaced = all(text.split() == words for text, words in zip(texts, self.inputs, strict=True))
        return None if are_spaced else texts

    def request_for_more(self, request: Request) -> Request:
        """Make the request that reads another file as this corpus was read."""
        return request.with_training(self.distinct, len(self.layout.input_columns), self.layout)


def read_tagged(
    path: Source,
    *,
    column: Column | None = None,
    inputs: Sequence[Column] | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    unknown: str | None = None,
    label_names: Sequence[str] | None = None,
    skip_faulty: bool = False,
) -> tuple[list[list[Any]], list[list[Any]]]:
    """Read (sentences, tags) from CoNLL-U, columns, CSV, JSON, Parquet or word/TAG lines, gzipped or not.

    `path` is a file, a folder of files, a list of either, or records: dicts, a DataFrame or a Dataset.
    `column` holds the labels: a number from 1, a header name, or "upos", "xpos", "feats" or "upos+feats".
    `inputs` are the columns that make up a token: one gives strings, several give tuples.
    What is left as None is recognised from the file. Where that is unsure, a ValueError names the option.
    `unknown` is a tag such as "?" that stands for an unknown label. It is read as None.
    `label_names` names the tags that are numbers, from 0.
    With `skip_faulty`, a faulty record is left out, and a warning lists it.
    """
    if "+" in str(column) and "lemma" in str(column).lower().split("+"):
        raise ValueError(
            "a lemma is no class: read it apart with column='lemma', and give it to fit as lemmas="
        )
    request = Request("sentence", format, column, inputs, header, encoding, unknown)
    return _with_warning(
        read_corpus(path, request._replace(label_names=label_names, skip_faulty=skip_faulty))
    )


def read_texts(path: Source, *, format: str | None = None, encoding: str = "utf-8") -> list[str]:
    """Read the raw text of each sentence that `read_tagged` gives, for a tagger's `fit(texts=...)`.

    That is the sentence's `# text =` comment. In CoNLL-U, where it is missing or at odds with the tokens, the
    text is rebuilt from them and their `SpaceAfter=No`. In any other format a missing one is a ValueError.
    """
    request = Request("sentence", format, encoding=encoding, labelled=False)
    corpus = read_corpus(path, request, with_texts=True)
    if None in corpus.texts:
        place = corpus.places[corpus.texts.index(None)]
        raise ValueError(f"{place}: the raw text is missing: use CoNLL-U, or add '# text = ...'")
    return [text or "" for text in corpus.texts]


def read_documents(
    path: Source,
    *,
    column: Column | None = None,
    inputs: Sequence[Column] | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    label_names: Sequence[str] | None = None,
    approved: bool = False,
    skip_faulty: bool = False,
) -> tuple[list[str], list[str]]:
    """Read (texts, labels) from `label<TAB>text` lines, CSV, JSON, Parquet or fastText's, gzipped or not.

    `path` is as for `read_tagged`, or a folder with a folder for each class.
    `column` holds the label and `inputs` the text, by name or by number from 1. Several inputs are joined.
    `label_names` and `skip_faulty` are as for `read_tagged`, and `approved` is as for `read_spans`.
    """
    request = Request("document", format, column, inputs, header, encoding, label_names=label_names)
    return _with_warning(read_corpus(path, request._replace(approved=approved, skip_faulty=skip_faulty)))


def _with_warning(corpus: Corpus) -> tuple[list[Any], list[Any]]:
    if lines := corpus.notes.lines():
        warn("; ".join(lines))
    return corpus.inputs, corpus.labels


@contextlib.contextmanager
def pausing_collection() -> Iterator[None]:
    """Keep the garbage collector from searching a growing corpus again and again. It has no cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@pausing_collection()
def read_corpus(path: Source, request: Request, *, with_texts: bool = False) -> Corpus:
    request = request._replace(notes=Notes())
    whole, sources = Corpus(Layout("text"), notes=request.notes), _sources(path, request)
    if request.unit == "text":
        tasks = read_tasks([joined_rows(_span_records(source, request)) for source in sources], request)
        for record, text, spans, quotes in tasks:
            for _, label, quote, _ in quotes or ():
                whole.values.setdefault(len(whole.inputs), {}).setdefault(label, []).append(quote or "")
            whole.add(record, text, [(*span.offsets, span.label) for span in spans], request)
        whole.distinct = {span[2] for row in whole.labels for span in row}
        tools = sorted({task.record.tool for task in tasks} - {""})
        whole.layout = Layout(", ".join([*tools, request.notes.keys]))
        return whole
    for source in sources:
        if not isinstance(source, Path):
            added = _read_records(source, request, with_texts=with_texts)
        elif source.is_dir():
            added = _read_classes(source, request)
        else:
            added = _read_file(source, request, with_texts=with_texts)
        if added.inputs and request.labelled:
            _settle_labels(added, request)
        if added.inputs and not whole.inputs:
            whole.layout = added.layout
            request = request if request.labels else added.request_for_more(request)
        whole.origins += [(len(whole.lines) + index, origin) for index, origin in added.origins]
        whole.inputs += added.inputs
        whole.labels += added.labels
        whole.lines += added.lines
        whole.texts += added.texts
        whole.groups += added.groups
        whole.distinct |= added.distinct
    return whole


def _sources(source: Source, request: Request) -> list[Path | Iterator[Record]]:
    """List a source's files and folders of classes, or give the records that it has in memory."""
    paths: Any = [source] if isinstance(source, str | bytes | os.PathLike) else source
    if isinstance(paths, Iterator | list | tuple | set):
        paths = list(paths)
    if not isinstance(paths, list) or not all(isinstance(x, str | bytes | os.PathLike) for x in paths):
        return [records_in_memory(paths, request)]
    sources: list[Any] = []
    for path in map(Path, map(os.fsdecode, paths)):
        has_classes = request.documents and path.is_dir() and any(map(Path.is_dir, _entries(path)))
        files = [path] if has_classes else list(map(Path, corpus_files(path)))
        if request.unit == "text":  # In brat's folders, the other files are texts or settings.
            files = [annotation_file(file) or file for file in files]
            if pairs := [file for file in files if suffix_of(file) == ".ann"]:
                request.notes.left_out[UNANNOTATED] += sum(suffix_of(file) == ".txt" for file in files)
            files = pairs or files
        sources += files
    return list(dict.fromkeys(sources)) if request.unit == "text" else sources


def _span_records(
    source: Path | Iterator[Record], request: Request, limit: int | None = None
) -> list[Record]:
    if not isinstance(source, Path):
        return annotated(source, request)
    with open_text(source, request.encoding) as stream:
        if (records := find_records(stream, request, tables=True)) is not None:
            return annotated(islice(records, limit), request)
        if not Sample(stream, request).lines:
            return []
        layout = find_layout(stream, Request("sentence", encoding=request.encoding))
        problem = f"this is not JSON or markup, but tagged tokens ({layout.format})"
        raise stream.fault(None, f"{problem}: train a tagger (in Python, read_tagged)")


def holds_spans(paths: list[str], request: Request) -> bool:
    """Say whether files hold texts with spans. A pipe is not looked into, since that would use it up."""
    request = request._replace(unit="text", notes=Notes(), skip_faulty=True, approved=True)
    for source in _sources(paths, request):
        if isinstance(source, Path) and source.is_file():
            try:
                if records := joined_rows(_span_records(source, request, 1000)):
                    return are_for_extractor(records, request)
            except ValueError:  # The tagger's reader says what is wrong.
                return False
    return False


def _entries(folder: PathLike) -> list[Path]:
    """List a folder's data. The names are sorted as strings, since paths on Windows ignore case."""
    names = sorted(os.listdir(folder))
    return [Path(folder, name) for name in names if name[0] != "." and name not in _NOT_DATA]


def files_under(folder: PathLike) -> Iterator[Path]:
    for path in _entries(folder):
        yield from files_under(path) if path.is_dir() else [path]


def corpus_files(path: PathLike) -> list[PathLike]:
    """List the files under a folder, less its README and its licence. A file stands for itself."""
    if not os.path.isdir(path):
        return [path]
    return [file for file in files_under(path) if not _ABOUT_THE_DATA.fullmatch(file.name)]


def read_document(path: PathLike, encoding: str) -> str:
    return read_text(path, encoding).removeprefix("\ufeff")


def _read_classes(folder: PathLike, request: Request) -> Corpus:
    if request.groups is not None:
        raise ValueError(f"{folder}: a folder of classes has no columns: leave out --groups")
    files = [file for path in _entries(folder) if path.is_dir() for file in _entries(path)]
    for file in files:
        if file.is_dir():
            raise ValueError(f"{file} is a folder, not a document: name the folder that holds the classes")
    texts = [read_document(file, request.encoding) for file in files]
    labels = [file.parent.name for file in files]
    return Corpus(
        Layout("folder"), texts, labels, set(labels), array("q", [1] * len(files)), [(0, f"{folder}")]
    )


def _read_records(records: Iterator[Record], request: Request, *, with_texts: bool) -> Corpus:
    if not (kept := annotated(records, request) if request.labelled else list(records)):
        return Corpus(Layout("jsonl"))
    corpus = Corpus(layout := find_columns(kept, request))
    sentence_key, sentence = layout.names[layout.sentence_column], None
    for record, example, labels in read_examples(kept, layout, request):
        if (
            layout.sentence_column >= 0
            and corpus.inputs
            and record.fields.get(sentence_key) in (sentence, None)
        ):
            corpus.inputs[-1] += example
            corpus.labels[-1] += labels
            corpus.lines.append(record.number)
        else:
            corpus.add(record, example, labels, request)
            sentence = record.fields.get(sentence_key)
    corpus.texts += [None] * len(corpus.inputs) * with_texts
    return corpus


def _read_file(path: Path, request: Request, *, with_texts: bool) -> Corpus:
    with open_text(path, request.encoding) as stream:
        if (records := find_records(stream, request)) is not None:
            return _read_records(records, request, with_texts=with_texts)
        corpus = Corpus(layout := find_layout(stream, request), origins=[(0, f"{stream.name}, line")])
        blocks = []
        for block in read_blocks(stream, layout, request):
            corpus.inputs += block.inputs
            corpus.labels += block.labels
            corpus.lines += block.lines
            if with_texts or request.groups is not None:
                blocks.append(block)
    if with_texts:
        corpus.texts += sentence_texts(blocks, layout)
    if request.groups is not None:
        corpus.groups += _read_groups(stream, blocks, layout, request)
    return corpus


def _settle_labels(corpus: Corpus, request: Request) -> None:
    """Check the labels of one file, and put names in place of numbers and None in place of unknown ones."""
    layout = corpus.layout
    corpus.distinct = set(corpus.labels if request.documents else chain.from_iterable(corpus.labels))
    unknown = {label for label in corpus.distinct if set(label.split(LABEL_JOINER)) == {request.unknown}}
    corpus.distinct -= unknown
    if corpus.distinct and layout.width:
        if layout.format == "conllu":
            _check_annotated(corpus)
        if request.documents:
            _check_documents(corpus, request)
        if not layout.names and request.header is None:
            _check_first_label(corpus, request)
    for label in corpus.distinct if not request.documents else ():
        if " " in label and all(len(tag) > 2 and is_span_label(tag) for tag in label.split()):
            raise corpus.fault(NESTED_TAGS.format(label), label)
    changed: dict[str, str | None] = dict.fromkeys(unknown)
    if request.label_names is not None:
        changed |= {str(number): name for number, name in enumerate(request.label_names)}
        changed |= {f"{number}.0": name for number, name in enumerate(request.label_names)}
        if unnamed := sorted(x for x in corpus.distinct - changed.keys() if x.isdecimal()):
            raise corpus.fault(f"{option('label_names')} has no name for the label {unnamed[0]}", unnamed[0])
        corpus.distinct = {changed.get(label) or label for label in corpus.distinct}
    if changed and request.documents:
        corpus.labels = [changed.get(label, label) for label in corpus.labels]
    elif changed:
        corpus.labels = [[changed.get(label, label) for label in row] for row in corpus.labels]


def _read_groups(
    stream: TextStream, blocks: list[ParsedBlock], layout: Layout, request: Request
) -> Iterator[str]:
    """Yield each example's group: a cell of its first row, or else the last such comment before that row."""
    comment = re.compile(rf"#\s*{re.escape(str(request.groups))}\s*=(.*)", re.IGNORECASE)
    column, group, next_line = layout.group_column, "", 1
    for block in blocks:
        sizes = (1 if request.documents else len(example) for example in block.inputs)
        first_lines = {block.lines[i] for i in accumulate(sizes, initial=0) if i < len(block.lines)}
        rows, _, next_line = split_rows(
            block.text, layout.separator, stream.newline, next_line, quoted=layout.quoted
        )
        for line, cells, _ in rows:
            if column < 0 and (found := comment.match(" ".join(cells))):
                group = found[1].strip()
            if line not in first_lines:
                continue
            if column >= 0:
                # Tabs in a document's text push the later columns to the right.
                is_pushed = layout.format == "tsv" and column > layout.input_columns[-1]
                group = cells[column + is_pushed * max(filled_width(cells) - layout.width, 0)].strip()
            if not group:
                what = (
                    "the group is missing"
                    if column >= 0
                    else f"no '# {request.groups} = ...' comes before this"
                )
                raise stream.fault(line, f"{what}: add it, or choose another with --groups")
            yield group


def _check_annotated(corpus: Corpus) -> None:
    """Refuse CoNLL-U whose labels are all `_`, which is no value, or in which a UPOS tag is `_`."""
    name = corpus.layout.names[corpus.layout.label_columns[0]]
    if corpus.distinct == {"_"} and name != "lemma":
        raise corpus.fault(f"the {name} column is all '_': choose another with {option('column')}")
    if name == "upos" and (missing := [x for x in corpus.distinct if x.partition(LABEL_JOINER)[0] == "_"]):
        remedy = "put a UPOS tag in place of '_', or say --unknown _"
        raise corpus.fault(f"the label is missing: {remedy}", min(missing))


def _check_documents(corpus: Corpus, request: Request) -> None:
    """Catch an empty text column, and what is taken for a class but is none."""
    layout, texts, labels, n = corpus.layout, corpus.inputs, corpus.labels, len(corpus.distinct)
    if not any(text.strip() for text in texts):
        column = layout.name_columns(layout.input_columns)
        raise corpus.fault(f"column {column} is empty in every row: choose the text with {option('inputs')}")
    counts = Counter(labels)
    for label in counts:
        parts = re.split(r"\s*[#|,;]\s*", label)
        is_swapped = (
            all(parts)
            and len(set(parts)) == 2
            and label[len(parts[0]) : -len(parts[1])].join(parts[::-1]) in counts
        )
        if is_swapped or ("#" in label and counts.keys() >= set(parts)) or label.startswith('{"choices": ['):
            raise corpus.fault(SEVERAL_CLASSES.format(label), label)
        if re.match(r"\[\s*[\[({]", label):
            raise corpus.fault("these are spans, not classes: train --model extractor", label)
    for i in (
        range(len(texts)) if layout.format == "tsv" and 1 in counts.values() and len(texts) > 20 * n else ()
    ):
        near = "".join([*texts[max(i - 1, 0) : i + 1], labels[i]]) if counts[labels[i]] == 1 else ""
        if '"' in near and (texts[i].endswith('"') or labels[i].endswith('"') or texts[i].startswith('"')):
            raise corpus.fault("a quoted cell seems to span lines: if so, say --format csv", labels[i])
    name = layout.names[layout.label_columns[0]] if layout.names else ""
    if request.column is not None or request.labels or is_named(name, *LABEL_NAMES["document"]):
        return
    wordier = sum(label.count(" ") for label in labels) > sum(text.count(" ") for text in texts)
    if n > max(20, 0.9 * len(labels)) or ((wordier or n > 20) and n > len(set(texts))):
        problem = f"column {layout.name_columns(layout.label_columns)} holds {n:,} different values"
        raise corpus.fault(f"{problem}, so it may not be the label: choose with {option('column')}")


def _check_first_label(corpus: Corpus, request: Request) -> None:
    """Catch a header in unfamiliar words: its label occurs once, and is unlike all the others."""
    labels = iter(corpus.labels) if request.documents else chain.from_iterable(corpus.labels)
    others = corpus.distinct - {first := next(labels)}
    if len(others) < 2 or first in (*request.labels, request.unknown) or first in labels:
        return
    if request.documents:
        is_unlike = min(Counter(corpus.labels[1:]).values()) >= 5 or not corpus.inputs[0].strip()
    else:
        styles = (is_span_label, lambda label: label == label.upper())
        breaks_style = any(not style(first) and all(map(style, others)) for style in styles)
        is_unlike = breaks_style and len(corpus.lines) >= 10
    if is_unlike:
        remedy = (
            "delete a title; or say --header if it names the columns, else --no-header (in Python, header=)"
        )
        raise corpus.fault(f"{first!r} looks more like a heading than a label: {remedy}", first)
