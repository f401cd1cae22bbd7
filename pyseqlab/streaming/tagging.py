"""Tag files: raw text, which the tagger splits into words, or any format that has the words already."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any

from pyseqlab.errors import NoPathError
from pyseqlab.formats import text as text_format
from pyseqlab.formats._splice import tag_text
from pyseqlab.formats.conllu_writer import ConlluWriter, label_columns
from pyseqlab.formats.corpus import corpus_files
from pyseqlab.formats.layout import Block, Layout
from pyseqlab.formats.raw import Passage, read_passages
from pyseqlab.formats.stream import PathLike, TextStream
from pyseqlab.formats.table import find_layout, read_blocks
from pyseqlab.reports.predictions import Part, passage_details, sentence_details
from pyseqlab.spans import Span
from pyseqlab.streaming.tables import TableJob, no_tagging

Sentences = list[list[Span]]

STRETCH = 2**18
"""About how many characters of a very long line or paragraph are tagged at once."""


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
        is_raw = layout.format == "text" and self.request.format != "text" and self.request.n_inputs == 1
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
                    yield self._json(stream, self._by_part(passage, self._split_and_tag(passage.text)))
                else:
                    yield from self._tagged_text(stream, passage.text)
            except NoPathError:
                raise self._place_of_dead_end(stream, passage) from None
            except ValueError as error:
                raise stream.fault(None, str(error)) from None

    def _label_json_texts(self, stream: TextStream, layout: Layout) -> Iterator[bytes]:
        """An object for each record of JSON Lines, whose text is raw."""
        for block in read_blocks(stream, layout._replace(lists=""), self.request._replace(unit="document")):
            texts = zip(block.inputs, block.lines, strict=True)
            try:
                parts = [Part(text, line, None, 0, self._split_and_tag(text)) for text, line in texts]
            except ValueError as error:
                raise stream.fault(None, str(error)) from None
            yield self._json(stream, parts)

    def _json(self, stream: TextStream, parts: list[Part]) -> bytes:
        details = passage_details(self.model, parts, confidence=self.confidence, nbest=self.nbest)
        return self.line_objects(stream, details)

    def _split_and_tag(self, text: str) -> Sentences:
        """A byte-order mark is no word. As a space it keeps the offsets."""
        return list(self.model.predict_text(text.replace("\ufeff", " "), wrapped=self.wrapped))

    def _tagged_text(self, stream: TextStream, whole: str) -> Iterator[bytes]:
        for text, sentences in self._stretches(whole):
            if self.conllu:
                yield self._conllu.write(text, sentences).encode()
            else:
                self.leave_gap(answer := tag_text(text, sentences, _spell), stream)
                yield answer

    def _stretches(self, text: str) -> Iterator[tuple[str, Sentences]]:
        """A text in runs of whole sentences, since its tagged words take some 80 times its own memory."""
        start, size = 0, STRETCH
        while start + 2 * size < len(text):
            window = text[start : start + size]
            sentences = self._split_and_tag(window)
            # The window's end may have cut the last sentence short, and so moved the end of the one before.
            n = len(sentences) - 2
            while n > 0 and sentences[n - 1][-1].end == sentences[n][0].start and not self.conllu:
                n -= 1  # `tag_text` must see both of two words that touch, to part them.
            if n > 0:
                cut = sentences[n][0].start
                yield window[:cut], sentences[:n]
                start, size = start + cut, STRETCH
            else:
                size *= 2
        yield text[start:], self._split_and_tag(text[start:])

    def _by_part(self, passage: Passage, sentences: Sentences) -> list[Part]:
        """Each line or paragraph that has words, with its start in the passage and its sentences."""
        starts, parts = [words[0].start for words in sentences], []
        for part in passage.parts(wrapped=self.wrapped):
            start = part.offset - passage.offset
            if found := sentences[bisect_left(starts, start) : bisect_left(starts, start + len(part.text))]:
                parts.append(Part(*part, start, found))
        return parts

    def _place_of_dead_end(self, stream: TextStream, passage: Passage) -> ValueError:
        for part in passage.parts(wrapped=self.wrapped):
            try:
                self._split_and_tag(part.text)
            except NoPathError as error:
                return no_tagging(stream, part.line, getattr(error, "token", part.text))
        return no_tagging(stream, passage.line, passage.text[:40])


def _spell(labels: tuple[Any, ...]) -> bytes:
    return text_format.spell("+".join(map(str, labels)), Layout("text"))[0].encode(errors="backslashreplace")


def _spaced(tokens: list[Any], tags: list[Any]) -> tuple[str, list[Span]]:
    """A text for words that came without one."""
    words = [(token if isinstance(token, str) else token[0]).strip() or "_" for token in tokens]
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    spans = [
        Span(at, at + len(word), tag, word, None) for word, tag, at in zip(words, tags, starts, strict=False)
    ]
    return " ".join(words) + " ", spans
