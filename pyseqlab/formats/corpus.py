"""Read labelled data whole: from a file, from several, or from a folder."""

import os
import re
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

from pyseqlab.formats._rows import split_rows
from pyseqlab.formats.conllu import sentence_texts
from pyseqlab.formats.jsonl import cell_at
from pyseqlab.formats.layout import LABEL_JOINER, Column, Layout, ParsedBlock, Request
from pyseqlab.formats.registry import find_layout, read_blocks
from pyseqlab.formats.roles import LABEL_NAMES, is_named
from pyseqlab.formats.sample import filled_width
from pyseqlab.formats.text_input import PathLike, TextStream, open_text, option, read_text
from pyseqlab.spans import is_span_label

Paths = PathLike | Iterable[PathLike]

# The IMDB corpus keeps its unlabelled reviews in `unsup`. The rest is left by file managers.
_NOT_DATA = ("unsup", "__MACOSX", "Thumbs.db", "desktop.ini")
_ABOUT_THE_DATA = re.compile(r"(readme|licen[cs]e|copying|contents)(\..*)?", re.IGNORECASE)


@dataclass
class Corpus:
    """A corpus holds sentences and their tags, or texts and their labels, with where they came from."""

    layout: Layout
    """This is the layout of the first file that has any data."""
    inputs: list[Any] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    distinct: set[str] = field(default_factory=set)
    lines: "array[int]" = field(default_factory=lambda: array("q"))
    """Each token, or each document, has the number of its line here."""
    files: list[tuple[int, str]] = field(default_factory=list)
    """Each file has here its first index in `lines`, and its name."""
    texts: list[str | None] = field(default_factory=list)
    """If raw texts were asked for, each sentence has its own here, or None where its file has none."""
    groups: list[str] = field(default_factory=list)
    """If groups were asked for, each example has the name of its own here."""

    def place(self, index: int) -> tuple[str, int]:
        """Find the file and the line of a token, whose index counts through the whole corpus."""
        return self.files[bisect_right(self.files, index, key=lambda file: file[0]) - 1][1], self.lines[index]

    @property
    def places(self) -> list[str]:
        """Name the file and the first line of each sentence."""
        starts = [0, *accumulate(map(len, self.inputs))][:-1]
        return ["{}, line {}".format(*self.place(min(start, len(self.lines) - 1))) for start in starts]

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
    path: Paths,
    *,
    column: Column | None = None,
    inputs: Sequence[Column] | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    unknown: str | None = None,
) -> tuple[list[list[Any]], list[list[Any]]]:
    """Read (sentences, tags) from CoNLL-U, columns, CSV, JSON Lines or word/TAG lines, gzipped or not.

    `path` is a file, a folder of files, or a list of either.
    `column` holds the labels: a number from 1, a header name, or "upos", "xpos", "feats" or "upos+feats".
    `inputs` are the columns that make up a token: one gives strings, several give tuples.
    What is left as None is recognised from the file. Where that is unsure, a ValueError names the option.
    `unknown` is a tag such as "?" that stands for an unknown label. It is read as None.
    """
    corpus = read_corpus(path, Request("sentence", format, column, inputs, header, encoding, unknown))
    return corpus.inputs, corpus.labels


def read_texts(path: Paths, *, format: str | None = None, encoding: str = "utf-8") -> list[str]:
    """Read the raw text of each sentence that `read_tagged` gives, for a tagger's `fit(texts=...)`.

    That is the sentence's `# text =` comment. In CoNLL-U, where it is missing or at odds with the tokens, the
    text is rebuilt from them and their `SpaceAfter=No`. In any other format a missing one is a ValueError.
    """
    request = Request("sentence", format, encoding=encoding, labelled=False)
    corpus = read_corpus(path, request, with_texts=True)
    if None in corpus.texts:
        file, line = corpus.place(sum(map(len, corpus.inputs[: corpus.texts.index(None)])))
        raise ValueError(f"{file}, line {line}: the raw text is missing: use CoNLL-U, or add '# text = ...'")
    return [text or "" for text in corpus.texts]


def read_documents(
    path: Paths,
    *,
    column: Column | None = None,
    inputs: Sequence[Column] | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
) -> tuple[list[str], list[str]]:
    """Read (texts, labels) from `label<TAB>text` lines, CSV, JSON Lines or fastText's, gzipped or not.

    `path` is a file, a folder of such files, a folder with a folder for each class, or a list of these.
    `column` holds the label and `inputs` the text, by name or by number from 1. Several inputs are joined.
    """
    corpus = read_corpus(path, Request("document", format, column, inputs, header, encoding))
    return corpus.inputs, corpus.labels


def path_list(paths: Paths) -> list[PathLike]:
    return [paths] if isinstance(paths, str | bytes | os.PathLike) else list(paths)


def read_corpus(paths: Paths, request: Request, *, with_texts: bool = False) -> Corpus:
    whole = Corpus(Layout("text"))
    for path in path_list(paths):
        has_classes = request.documents and os.path.isdir(path) and any(map(Path.is_dir, _entries(path)))
        for file in [path] if has_classes else corpus_files(path):
            if has_classes:
                added = _read_classes(file, request)
            else:
                added = _read_file(file, request, with_texts=with_texts)
            if added.inputs and not whole.inputs:
                whole.layout = added.layout
                request = request if request.labels else added.request_for_more(request)
            whole.files.append((len(whole.lines), os.fsdecode(file)))
            whole.inputs += added.inputs
            whole.labels += added.labels
            whole.lines += added.lines
            whole.texts += added.texts
            whole.groups += added.groups
            whole.distinct |= added.distinct
    return whole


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
    return Corpus(Layout("folder"), texts, labels, set(labels), array("q", [1] * len(files)))


def _read_file(path: PathLike, request: Request, *, with_texts: bool) -> Corpus:
    with open_text(path, request.encoding) as stream:
        corpus = Corpus(layout := find_layout(stream, request))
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
    if not request.labelled:
        return corpus
    corpus.distinct = set(corpus.labels if request.documents else chain.from_iterable(corpus.labels))
    unknown = {label for label in corpus.distinct if set(label.split(LABEL_JOINER)) == {request.unknown}}
    corpus.distinct -= unknown
    if corpus.distinct and layout.width:
        if layout.format == "conllu":
            _check_annotated(stream, corpus)
        if request.documents:
            _check_documents(stream, corpus, request)
        if not layout.names and request.header is None:
            _check_first_label(stream, corpus, request)
    if unknown:
        corpus.labels = [[None if label in unknown else label for label in row] for row in corpus.labels]
    return corpus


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
            if layout.format == "jsonl":
                group = cell_at(cells[0], layout.names[column])
            elif column >= 0:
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


def _check_annotated(stream: TextStream, corpus: Corpus) -> None:
    """Refuse CoNLL-U whose labels are all `_`, which is no value, or in which a UPOS tag is `_`."""
    name = corpus.layout.names[corpus.layout.label_columns[0]]
    if corpus.distinct == {"_"}:
        raise stream.fault(None, f"the {name} column is all '_': choose another with {option('column')}")
    if name == "upos" and (missing := [x for x in corpus.distinct if x.partition(LABEL_JOINER)[0] == "_"]):
        line = corpus.lines[min(map(list(chain.from_iterable(corpus.labels)).index, missing))]
        raise stream.fault(line, "the label is missing: put a UPOS tag in place of '_', or say --unknown _")


def _check_documents(stream: TextStream, corpus: Corpus, request: Request) -> None:
    """Catch an empty text column, and ids or texts that were taken for labels because they were left over."""
    layout, texts, labels, n = corpus.layout, corpus.inputs, corpus.labels, len(corpus.distinct)
    if not any(text.strip() for text in texts):
        column = layout.name_columns(layout.input_columns)
        raise stream.fault(
            None, f"column {column} is empty in every row: choose the text with {option('inputs')}"
        )
    name = layout.names[layout.label_columns[0]] if layout.names else ""
    if request.column is not None or request.labels or is_named(name, *LABEL_NAMES["document"]):
        return
    wordier = sum(label.count(" ") for label in labels) > sum(text.count(" ") for text in texts)
    if n > max(20, 0.9 * len(labels)) or ((wordier or n > 20) and n > len(set(texts))):
        problem = f"column {layout.name_columns(layout.label_columns)} holds {n:,} different values"
        raise stream.fault(None, f"{problem}, so it may not be the label: choose with {option('column')}")


def _check_first_label(stream: TextStream, corpus: Corpus, request: Request) -> None:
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
        raise stream.fault(corpus.lines[0], f"{first!r} looks more like a heading than a label: {remedy}")
