"""Tag files: raw text, which the tagger splits into words, or any format that has the words already."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from itertools import accumulate, groupby
from tempfile import SpooledTemporaryFile
from typing import Any

from pyseqlab import limits
from pyseqlab.errors import NoPathError
from pyseqlab.formats._rows import tag_text
from pyseqlab.formats.conllu import ConlluWriter, label_columns
from pyseqlab.formats.corpus import corpus_files
from pyseqlab.formats.layout import Block, Layout
from pyseqlab.formats.lines import TEXT
from pyseqlab.formats.registry import find_layout, read_blocks
from pyseqlab.formats.text_input import Passage, PathLike, TextStream, read_passages
from pyseqlab.models.raw_text._runs import Break, Runs
from pyseqlab.spans import Span
from pyseqlab.streaming.details import Part, best_joined, passage_details, sentence_details
from pyseqlab.streaming.job import TableJob, encode_lines, no_tagging, to_json

Sentences = list[list[Span]]

SEGMENT_LENGTH = 2**18
"""About how many characters of a very long line or paragraph are tagged at once."""

_LINE, _WORD = re.compile(r"[^\r\n]+"), re.compile(r"[^ \t]+")


class TaggerJob(TableJob):
    def check(self) -> None:
        if self.conllu and self.as_json:
            raise ValueError("the answer is either CoNLL-U or JSON: with --conllu, ask for nothing else")
        if self.confidence and not hasattr(self.model, "predict_marginals"):
            raise ValueError(f"a {type(self.model).__name__} has no confidences: train a crf or an hmm")

    def files_in(self, folder: PathLike) -> list[tuple[PathLike, bool]]:
        return [(path, False) for path in corpus_files(folder)]

    def label_stream(self, stream: TextStream) -> Iterator[bytes]:
        layout = find_layout(stream, self.request)
        needs_offsets = self.request.format != "text" or (self.as_json and self.model.scheme_)
        is_raw = layout.format == "text" and needs_offsets and self.request.n_inputs == 1
        if self.as_json and (layout.format, layout.lists, self.request.n_inputs) == ("jsonl", "spaces", 1):
            return self._label_json_texts(stream, layout)
        return self._label_raw(stream) if is_raw else self.label_table(stream, layout)

    def details(self, inputs: list[Any], labels: list[Any]) -> Iterator[dict[str, Any]]:
        return sentence_details(self.model, inputs, labels, confidence=self.confidence, nbest=self.nbest)

    def answer(self, stream: TextStream, layout: Layout, block: Block, labels: list[Any]) -> bytes:
        if not self.conllu or layout.format == "conllu":
            return super().answer(stream, layout, block, labels)
        texts = (_spaced(tokens, tags) for tokens, tags in zip(block.inputs, labels, strict=True) if tokens)
        return "".join(self._conllu.write(text, [words]) for text, words in texts).encode(errors="replace")

    @cached_property
    def _conllu(self) -> ConlluWriter:
        return ConlluWriter(label_columns(self.model.labels_, self.request.trained))

    def _label_raw(self, stream: TextStream) -> Iterator[bytes]:
        for passage in read_passages(stream, wrapped=self.wrapped):
            try:
                if self.as_json:
                    yield from self._json_of_passage(stream, passage)
                else:
                    yield from self._tagged_text(stream, passage.text)
            except NoPathError:
                raise self._place_of_dead_end(stream, passage) from None
            except ValueError as error:
                raise stream.fault(None, str(error)) from None

    def _label_json_texts(self, stream: TextStream, layout: Layout) -> Iterator[bytes]:
        """An object for each record of JSON Lines, whose text is raw."""
        for block in read_blocks(stream, layout._replace(lists=""), self.request._replace(unit="document")):
            try:
                texts = zip(block.inputs, block.lines, strict=True)
                for is_long, some in groupby(texts, lambda pair: len(pair[0]) > SEGMENT_LENGTH):
                    if is_long:
                        for text, line in some:
                            yield from self._json_of_long_text(stream, text, line, None)
                    else:
                        parts = [Part(text, line, None, 0, self._split_and_tag(text)) for text, line in some]
                        yield self._json(stream, parts)
            except ValueError as error:
                raise stream.fault(None, str(error)) from None

    def _json_of_passage(self, stream: TextStream, passage: Passage) -> Iterator[bytes]:
        """An object for each line or paragraph that has words. Short ones are tagged together."""
        for is_long, group in groupby(
            passage.parts(wrapped=self.wrapped), lambda x: len(x.text) > SEGMENT_LENGTH
        ):
            some = list(group)
            if is_long:
                for part in some:
                    yield from self._json_of_long_text(stream, *part)
                continue
            first, stop = some[0].offset, some[-1].offset + len(some[-1].text)
            sentences = self._split_and_tag(passage.text[first - passage.offset : stop - passage.offset])
            starts, parts = [words[0].start for words in sentences], []
            for part in some:
                start = part.offset - first
                if found := sentences[
                    bisect_left(starts, start) : bisect_left(starts, start + len(part.text))
                ]:
                    parts.append(Part(*part, start, found))
            yield self._json(stream, parts)

    def _json_of_long_text(
        self, stream: TextStream, text: str, line: int, offset: int | None
    ) -> Iterator[bytes]:
        """One object, tagged a stretch at a time. Its lists wait in temporary files until they are whole."""
        limits.check_text_length(len(text))
        with ExitStack() as files:
            lists: dict[str, Any] = {}
            start, choices = 0, []
            for stretch, sentences in self._stretches(text):
                parts = [Part(text, line, offset, -start, sentences)]
                [details] = passage_details(self.model, parts, confidence=self.confidence, nbest=self.nbest)
                start += len(stretch)
                choices.append(details.pop("nbest", []))
                for key in [key for key in details if key not in ("line", "text")]:
                    if key not in lists:
                        lists[key] = files.enter_context(SpooledTemporaryFile(SEGMENT_LENGTH))
                    if items := to_json(details.pop(key))[1:-1]:
                        lists[key].write(encode_lines([", " * bool(lists[key].tell()) + items]))
            if self.nbest:
                details["nbest"] = best_joined(choices, self.nbest)
            yield self.line_objects(stream, [details]).removesuffix(b"}\n")
            for key, file in lists.items():
                file.seek(0)
                yield f', "{key}": ['.encode()
                yield from (items[:-1] for items in file)
                yield b"]"
            yield b"}\n"

    def _json(self, stream: TextStream, parts: list[Part]) -> bytes:
        details = passage_details(self.model, parts, confidence=self.confidence, nbest=self.nbest)
        return self.line_objects(stream, details)

    def _split_and_tag(self, text: str) -> Sentences:
        """A byte-order mark is no word. As a space it keeps the offsets."""
        text = text.replace("\ufeff", " ")
        if self.request.format != "text":
            return list(self.model.predict_text(text, wrapped=self.wrapped))
        rows = [row for line in _LINE.finditer(text) if (row := list(_WORD.finditer(text, *line.span())))]
        tagged = zip(rows, self.predict([[word[0] for word in row] for row in rows]), strict=True)
        return [[Span(*w.span(), tag, w[0], None) for w, tag in zip(*pair, strict=True)] for pair in tagged]

    def _tagged_text(self, stream: TextStream, whole: str) -> Iterator[bytes]:
        touches = False
        for text, sentences in self._stretches(whole):
            if self.conllu:
                yield self._conllu.write(text, sentences).encode()
            else:
                self.leave_gap(answer := b" " * touches + tag_text(text, sentences, _spell), stream)
                touches = bool(sentences) and sentences[-1][-1].end == len(text)
                yield answer

    def _stretches(self, text: str) -> Iterator[tuple[str, Sentences]]:
        """A text in stretches, since its tagged words take some 80 times its own memory.

        They are cut where `predict_text` cuts the whole text, so they get the same answer.
        """
        start, size = 0, SEGMENT_LENGTH
        while start + 2 * size < len(text) and self.request.format != "text":
            runs = Runs(text[start : start + size], skip_marks=True)
            segments = runs.segments(Break.BLANK_LINE if self.wrapped else Break.NEW_LINE)
            if len(segments) < 3:  # The window's end may have moved the last cut.
                size *= 2
                continue
            stretch = text[start : start + int(runs.to_arrays()[0][segments[-2][1]])]
            yield stretch, self._split_and_tag(stretch)
            start += len(stretch)
        yield text[start:], self._split_and_tag(text[start:])

    def _place_of_dead_end(self, stream: TextStream, passage: Passage) -> ValueError:
        for part in passage.parts(wrapped=self.wrapped):
            try:
                self._split_and_tag(part.text)
            except NoPathError as error:
                return no_tagging(stream, part.line, getattr(error, "token", part.text))
        return no_tagging(stream, passage.line, passage.text[:40])


def _spell(labels: tuple[Any, ...]) -> bytes:
    return TEXT.spell("+".join(map(str, labels)), Layout("text"))[0].encode(errors="backslashreplace")


def _spaced(tokens: list[Any], tags: list[Any]) -> tuple[str, list[Span]]:
    """A text for words that came without one."""
    words = [(token if isinstance(token, str) else token[0]).strip() or "_" for token in tokens]
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    spans = [
        Span(at, at + len(word), tag, word, None) for word, tag, at in zip(words, tags, starts, strict=False)
    ]
    return " ".join(words) + " ", spans
