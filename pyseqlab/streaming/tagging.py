"""Tag files: raw text, which the tagger splits into words, or any format that has the words already."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cache, cached_property
from itertools import accumulate, chain, groupby, islice, repeat
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

from pyseqlab import limits
from pyseqlab.errors import NoPathError
from pyseqlab.formats._rows import tag_text
from pyseqlab.formats.conllu import Columns, ConlluWriter
from pyseqlab.formats.layout import Layout, ParsedBlock
from pyseqlab.formats.lines import TEXT, word_offsets
from pyseqlab.formats.records.record import Record
from pyseqlab.formats.records.tools import with_data
from pyseqlab.formats.registry import find_layout, read_blocks
from pyseqlab.formats.text_input import Passage, TextStream, read_passages
from pyseqlab.models.raw_text._runs import Break, Runs
from pyseqlab.spans import Chunks, Span
from pyseqlab.streaming.job import Job, JsonObject, encode_lines, no_tagging, span_objects, to_json

SEGMENT_LENGTH = 2**18
"""About this many characters of a very long line or paragraph are tagged at once."""


class TaggedText(NamedTuple):
    """This is a line, a paragraph or a record's text, with each sentence's tokens, tags and offsets."""

    text: str
    line: int
    offset: int | None
    """The text starts at this character of its file. It is None where JSON has escaped the text."""
    tokens: list[list[str]]
    tags: list[list[str]]
    offsets: Iterable[list[tuple[int, int]]]


class TaggerJob(Job):
    def __post_init__(self) -> None:
        if self.conllu and self.as_json:
            raise ValueError("the answer is either CoNLL-U or JSON: with --conllu, ask for nothing else")
        if self.confidence and not hasattr(self.model, "predict_marginals"):
            raise ValueError(f"a {type(self.model).__name__} has no confidences: train a crf or an hmm")

    def label_stream(self, stream: TextStream) -> Iterator[bytes]:
        layout = find_layout(stream, self.request)
        if self.request.n_inputs == 1:
            if layout.format == "text" and self.request.format != "text":
                return self._label_raw_text(stream)
            if layout.format == "text" and self.as_json and self.model.scheme_:
                return self._label_tokenised_text(stream, layout)
        if layout.format == "conllu" and self.model.has_lemmas_ and self.request.column is None:
            filled = [i for i, name in enumerate(layout.names) if name in self._columns.filled]
            layout = layout._replace(label_columns=filled)
        return self.label_blocks(stream, layout)

    def answer(self, stream: TextStream, layout: Layout, block: ParsedBlock, labels: list[Any]) -> bytes:
        lemmas = None if self.as_json else self._lemmas(block.inputs, labels)
        if self.conllu and layout.format != "conllu":
            sentences = map(self._conllu.write_tokens, block.inputs, labels, lemmas or repeat(None))
            return "".join(sentences).encode(errors="replace")
        names = layout.label_column_names if layout.format == "conllu" else []
        if names and (lemmas or (names[1:] and names == list(self._columns.parts))):
            cells = cache(self._columns.cells)
            if unknown := set(names) - {"lemma", *self._columns.parts}:
                raise ValueError(f"the model has nothing for the column {min(unknown)}: leave out --column")
            labels = [
                [
                    tuple([cells(tag).get(name, lemma) for name in names])
                    for tag, lemma in zip(*rows, strict=True)
                ]
                for rows in zip(labels, lemmas or labels, strict=True)
            ]
        elif lemmas and self._columns.filled == ["lemma"]:
            labels = lemmas
        return super().answer(stream, layout, block, labels)

    def _lemmas(self, sentences: list[Any], tags: list[Any]) -> Any:
        return self.model.predict_lemmas(sentences, tags=tags) if self.model.has_lemmas_ else None

    def json_objects(self, inputs: list[Any], labels: list[Any]) -> Iterator[JsonObject]:
        """Describe each sentence. The confidence of a label is its marginal probability at its token."""
        index = {label: i for i, label in enumerate(self.model.labels_)}
        marginals = self.model.predict_marginals(inputs) if self.confidence else []
        lemmas, cells = self._lemmas(inputs, labels), cache(self._columns.cells)
        for i, (tokens, tags) in enumerate(zip(inputs, labels, strict=True)):
            answer: JsonObject = {"tokens": tokens, "labels": tags}
            if lemmas:
                answer["lemmas"] = lemmas[i]
                answer |= {name: [cells(tag)[name] for tag in tags] for name in self._columns.filled[1:]}
            if self.confidence:
                chosen = marginals[i][range(len(tags)), [index[tag] for tag in tags]]
                answer["confidences"] = chosen.round(6).tolist()
            if self.nbest:
                best = self.model.predict_nbest(tokens, self.nbest)
                answer["nbest"] = [{"labels": path, "score": score} for path, score in best]
            yield answer

    @cached_property
    def _conllu(self) -> ConlluWriter:
        return ConlluWriter(self._columns)

    @cached_property
    def _columns(self) -> Columns:
        return Columns.of(self.model)

    def _label_raw_text(self, stream: TextStream) -> Iterator[bytes]:
        for passage, _ in read_passages(stream, "paragraph" if self.wrapped else "line"):
            try:
                if self.as_json:
                    yield from self._json_of_passage(stream, passage)
                else:
                    yield from self._tag_passage(stream, passage)
            except NoPathError:
                raise self._find_dead_end(stream, passage) from None
            except ValueError as error:
                raise stream.fault(None, str(error)) from None

    def _label_tokenised_text(self, stream: TextStream, layout: Layout) -> Iterator[bytes]:
        """Write an object for each line of `--format text`, with the offsets that its entities need."""
        first_line = first_offset = 0
        for block in read_blocks(stream, layout, self.request):
            lines = block.text.decode().split(stream.newline.decode())
            starts = list(accumulate((len(line) + 1 for line in lines[:-1]), initial=first_offset))
            texts, n_tokens = [], 0
            for tokens, tags in zip(block.inputs, self.predict_block(stream, block), strict=True):
                line = block.lines[n_tokens]
                text, offset = lines[line - 1 - first_line].rstrip("\r"), starts[line - 1 - first_line]
                texts.append(TaggedText(text, line, offset, [tokens], [tags], [word_offsets(text, tokens)]))
                n_tokens += len(tokens)
            with stream.naming_errors():
                yield self.json_lines_of(stream, self._text_objects(texts))
            first_line, first_offset = first_line + len(lines) - 1, starts[-1]

    def label_records(self, stream: TextStream, records: list[Record]) -> Iterator[bytes]:
        """With `as_json`, take a record's text for raw text, and write an object about it."""
        layout = self.layout or self.read_records(records)[0]
        texts = [(with_data(x.fields).get(layout.names[layout.input_columns[0]]), x.number) for x in records]
        if not (self.as_json and self.request.n_inputs == 1 and all(type(text) is str for text, _ in texts)):
            yield from super().label_records(stream, records)
            return
        with stream.naming_errors():
            for is_long, some in groupby(texts, lambda pair: len(str(pair[0])) > SEGMENT_LENGTH):
                if is_long:
                    for text, line in some:
                        yield from self._json_of_long_text(stream, str(text), line, None)
                else:
                    tagged = [_tagged(str(x), line, None, self._split_and_tag(str(x))) for x, line in some]
                    yield self.json_lines_of(stream, self._text_objects(tagged))

    def _tag_passage(self, stream: TextStream, passage: Passage) -> Iterator[bytes]:
        """Write raw text as CoNLL-U, or as it is with a tag after each word."""
        ends_in_word = False
        for text, sentences in self._tag_segments(passage.text):
            lemmas = None
            if self.model.has_lemmas_ and (self.conllu or self._columns.filled == ["lemma"]):
                lemmas = self._lemmas(*([[word[k] for word in words] for words in sentences] for k in (3, 2)))
            if self.conllu:
                yield self._conllu.write(text, sentences, lemmas).encode()
            else:
                for words, row in zip(sentences, lemmas or (), strict=False):
                    words[:] = [word._replace(label=lemma) for word, lemma in zip(words, row, strict=True)]
                self.leave_gap(answer := b" " * ends_in_word + tag_text(text, sentences, _spell_tags), stream)
                ends_in_word = bool(sentences) and sentences[-1][-1].end == len(text)
                yield answer

    def _json_of_passage(self, stream: TextStream, passage: Passage) -> Iterator[bytes]:
        """Write an object for each line or paragraph that has words. Short ones are tagged together."""
        for is_long, some in groupby(
            passage.split(wrapped=self.wrapped), lambda x: len(x.text) > SEGMENT_LENGTH
        ):
            lines = list(some)
            if is_long:
                for line in lines:
                    yield from self._json_of_long_text(stream, *line)
                continue
            first, stop = lines[0].offset, lines[-1].offset + len(lines[-1].text)
            sentences = self._split_and_tag(passage.text[first - passage.offset : stop - passage.offset])
            starts, texts = [first + words[0].start for words in sentences], []
            for line in lines:
                own = slice(
                    bisect_left(starts, line.offset), bisect_left(starts, line.offset + len(line.text))
                )
                if sentences[own]:
                    texts.append(_tagged(*line, sentences[own], shift=first - line.offset))
            yield self.json_lines_of(stream, self._text_objects(texts))

    def _json_of_long_text(
        self, stream: TextStream, text: str, line: int, offset: int | None
    ) -> Iterator[bytes]:
        """Write one object, a segment at a time. Its lists wait in temporary files until they are whole."""
        limits.check_text_length(len(text))
        with ExitStack() as files:
            lists: dict[str, Any] = {}
            start, choices = 0, []
            for segment, sentences in self._tag_segments(text):
                [answer] = self._text_objects([_tagged(text, line, offset, sentences, shift=start)])
                start += len(segment)
                choices.append(answer.pop("nbest", []))
                for key in [key for key in answer if key not in ("line", "text")]:
                    if key not in lists:
                        lists[key] = files.enter_context(SpooledTemporaryFile(SEGMENT_LENGTH))
                    if items := to_json(answer.pop(key))[1:-1]:
                        lists[key].write(encode_lines([", " * bool(lists[key].tell()) + items]))
            if self.nbest:
                answer["nbest"] = _join_nbest(choices, self.nbest)
            yield self.json_lines_of(stream, [answer]).removesuffix(b"}\n")
            for key, file in lists.items():
                file.seek(0)
                yield f', "{key}": ['.encode()
                yield from (items[:-1] for items in file)
                yield b"]"
            yield b"}\n"

    def _text_objects(self, texts: list[TaggedText]) -> Iterator[JsonObject]:
        """Describe each text, with the lists of its sentences joined."""
        tags = [row for text in texts for row in text.tags]
        sentences = self.json_objects(tokens := [row for text in texts for row in text.tokens], tags)
        confidences = self.model._chunk_confidences(tokens)
        chunks = iter(Chunks.of(tags, self.model.labels_).by_sentence() if self.model.scheme_ else [])
        keys = ["tokens", "labels", *["confidences"] * self.confidence]
        keys += ["lemmas", *self._columns.filled[1:]] if self.model.has_lemmas_ else []
        for text in texts:
            own, offsets = list(islice(sentences, len(text.tokens))), list(text.offsets)
            answer: JsonObject = {"line": text.line, "text": text.text}
            for key in keys:
                answer[key] = [*chain.from_iterable(sentence[key] for sentence in own)]
            answer["offsets"] = [*chain.from_iterable(offsets)]
            answer["sentence_lengths"] = list(map(len, text.tokens))
            if self.nbest:
                answer["nbest"] = _join_nbest([sentence["nbest"] for sentence in own], self.nbest)
            if self.model.scheme_:
                entities = (
                    chunk.span(text.text, row, next(confidences)) for row in offsets for chunk in next(chunks)
                )
                answer["entities"] = span_objects(entities, offset=text.offset)
            yield answer

    def _tag_segments(self, text: str) -> Iterator[tuple[str, list[list[Span]]]]:
        """Tag a text in segments, since its tagged words take some 80 times its own memory.

        The cuts fall where `predict_text` cuts the whole text, so the answer is the same.
        """
        start, size = 0, SEGMENT_LENGTH
        while start + 2 * size < len(text):
            runs = Runs(text[start : start + size].replace("\ufeff", " "))
            segments = runs.segments(Break.BLANK_LINE if self.wrapped else Break.NEW_LINE)
            if len(segments) < 3:  # The window's end may have moved the last cut.
                size *= 2
                continue
            segment = text[start : start + int(runs.to_arrays()[0][segments[-2].first])]
            yield segment, self._split_and_tag(segment)
            start += len(segment)
        yield text[start:], self._split_and_tag(text[start:])

    def _split_and_tag(self, text: str) -> list[list[Span]]:
        """Tag raw text. A byte-order mark is no word, so it becomes a space, which keeps the offsets."""
        return list(self.model.predict_text(text.replace("\ufeff", " "), wrapped=self.wrapped))

    def _find_dead_end(self, stream: TextStream, passage: Passage) -> ValueError:
        """Tag a passage again line by line, to name the line at which no tagging is possible."""
        for line in passage.split(wrapped=self.wrapped):
            try:
                self._split_and_tag(line.text)
            except NoPathError as error:
                return no_tagging(stream, line.line, getattr(error, "token", line.text))
        return no_tagging(stream, passage.line, passage.text[:40])


def _tagged(
    text: str, line: int, offset: int | None, sentences: list[list[Span]], *, shift: int = 0
) -> TaggedText:
    """Unpack the words of `predict_text`. Adding `shift` to their offsets makes those count in `text`."""
    tokens = [[word.text for word in words] for words in sentences]
    tags = [[word.label for word in words] for words in sentences]
    # The offsets are made on demand, since a whole block's pairs would slow the garbage collector.
    offsets = ([(word.start + shift, word.end + shift) for word in words] for words in sentences)
    return TaggedText(text, line, offset, tokens, tags, offsets)


def _spell_tags(labels: tuple[Any, ...]) -> bytes:
    return TEXT.spell("+".join(map(str, labels)), Layout("text"))[0].encode(errors="backslashreplace")


def _join_nbest(choices: list[list[JsonObject]], n: int) -> list[JsonObject]:
    """Find the n best taggings of several sentences together, from the n best of each."""
    # Each score has a linked list of its sentences' labels, from the last to the first.
    best: list[tuple[float, Any]] = [(0.0, None)]
    for options in choices:
        longer = [(score + one["score"], (one["labels"], rest)) for score, rest in best for one in options]
        best = sorted(longer, key=lambda pair: -pair[0])[:n]
    joined = []
    for score, rest in best:
        rows = []
        while rest:
            labels, rest = rest
            rows.append(labels)
        joined.append({"labels": [*chain.from_iterable(reversed(rows))], "score": score})
    return joined
