"""Tag files: raw text, which the tagger splits into words, or any format that has the words already."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cache, cached_property
from itertools import accumulate, chain, groupby, pairwise
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple, cast

import numpy as np

from pyseqlab import limits
from pyseqlab.errors import NoPathError
from pyseqlab.formats._writers import json_lines, tag_text
from pyseqlab.formats.conllu import Columns, ConlluWriter, TaggedText
from pyseqlab.formats.layout import Layout, ParsedBlock
from pyseqlab.formats.lines import TEXT, word_offsets
from pyseqlab.formats.records.record import Record
from pyseqlab.formats.records.tools import with_data
from pyseqlab.formats.registry import find_layout, read_blocks
from pyseqlab.formats.text_input import Passage, TextStream, read_passages
from pyseqlab.models.raw_text._runs import Break
from pyseqlab.models.raw_text.segmenter import BLOCK_LENGTH, cut_text
from pyseqlab.streaming.job import Job, JsonObject, no_tagging, span_objects
from pyseqlab.threads import Threads

LONGEST_WHOLE = 2**18
"""A line or a paragraph of more characters is tagged a block at a time."""


class Line(NamedTuple):
    """This is a line, a paragraph or a record's text, about which one object is written."""

    text: str
    number: int
    offset: int | None
    """The text starts at this character of its file. It is None where JSON has escaped the text."""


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
            return self._conllu.write_tokens(block.inputs, labels, lemmas)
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
        columns = self._json_columns(inputs, labels, self._lemmas(inputs, labels))
        return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))

    def _json_columns(self, inputs: list[Any], labels: list[Any], lemmas: Any) -> dict[str, list[Any]]:
        """Give each key's list for each sentence. A label's confidence is its marginal probability."""
        columns = {"tokens": inputs, "labels": labels}
        if self.model.has_lemmas_:
            columns["lemmas"], cells = lemmas, cache(self._columns.cells)
            for name in self._columns.filled[1:]:
                columns[name] = [[cells(tag)[name] for tag in tags] for tags in labels]
        if self.confidence:
            index = {label: i for i, label in enumerate(self.model.labels_)}
            columns["confidences"] = [
                marginals[range(len(tags)), [index[tag] for tag in tags]].round(6).tolist()
                for marginals, tags in zip(self.model.predict_marginals(inputs), labels, strict=True)
            ]
        if self.nbest:
            columns["nbest"] = [
                [{"labels": path, "score": score} for path, score in self.model.predict_nbest(x, self.nbest)]
                for x in inputs
            ]
        return columns

    @cached_property
    def _conllu(self) -> ConlluWriter:
        return ConlluWriter(self._columns)

    @cached_property
    def _columns(self) -> Columns:
        return Columns.of(self.model)

    def _label_raw_text(self, stream: TextStream) -> Iterator[bytes]:
        with Threads(self.n_threads) as threads:
            for passage, _ in read_passages(stream, "paragraph" if self.wrapped else "line"):
                try:
                    if self.as_json:
                        lines = (Line(*x) for x in passage.split(wrapped=self.wrapped))
                        yield from self._json_of_lines(stream, lines, threads)
                    else:
                        yield from self._tag_passage(stream, passage.text, threads)
                except NoPathError:
                    raise self._find_dead_end(stream, passage) from None
                except ValueError as error:
                    raise stream.fault(None, str(error)) from None

    def _label_tokenised_text(self, stream: TextStream, layout: Layout) -> Iterator[bytes]:
        """Write an object for each line of `--format text`, with the offsets that its entities need."""
        first_line = first_offset = 0
        for block in read_blocks(stream, layout, self.request):
            texts = (whole := block.text.decode()).split(stream.newline.decode())
            starts = list(accumulate((len(text) + 1 for text in texts[:-1]), initial=0))
            lines, offsets = [], list[tuple[int, int]]()
            for tokens in block.inputs:
                i = block.lines[len(offsets)] - 1 - first_line
                lines.append(Line(texts[i].rstrip("\r"), first_line + i + 1, first_offset + starts[i]))
                offsets += [(starts[i] + a, starts[i] + b) for a, b in word_offsets(texts[i], tokens)]
            tags = self.predict_block(stream, block)
            pairs, lemmas = np.array(offsets, np.int32).reshape(-1, 2), self._lemmas(block.inputs, tags)
            tagged = TaggedText(whole, block.inputs, tags, pairs, lemmas)
            places = [starts[line.number - 1 - first_line] for line in lines]
            with stream.naming_errors():
                yield self.json_lines_of(stream, self._text_objects(tagged, lines, places))
            first_line, first_offset = first_line + len(texts) - 1, first_offset + starts[-1]

    def label_records(self, stream: TextStream, records: list[Record]) -> Iterator[bytes]:
        """With `as_json`, take a record's text for raw text, and write an object about it."""
        layout = self.layout or self.read_records(records)[0]
        name = layout.names[layout.input_columns[0]]
        lines = [Line(cast(str, with_data(x.fields).get(name)), x.number, None) for x in records]
        if not (self.as_json and self.request.n_inputs == 1 and all(type(x.text) is str for x in lines)):
            yield from super().label_records(stream, records)
            return
        with stream.naming_errors(), Threads(self.n_threads) as threads:
            yield from self._json_of_lines(stream, lines, threads)

    def _tag_passage(self, stream: TextStream, text: str, threads: Threads) -> Iterator[bytes]:
        """Write raw text as CoNLL-U, or as it is with a tag after each word."""
        ends_in_word = False
        for tagged in self._tag_blocks(text, threads):
            if self.conllu:
                yield self._conllu.write(tagged)
            else:
                written = tag_text(tagged.text, tagged.lemmas or tagged.tags, tagged.offsets, _spell_tags)
                self.leave_gap(answer := b" " * ends_in_word + written, stream)
                ends_in_word = bool(tagged.words and tagged.offsets[-1, 1] == len(tagged.text))
                yield answer

    def _json_of_lines(self, stream: TextStream, lines: Iterable[Line], threads: Threads) -> Iterator[bytes]:
        """Write an object for each line or paragraph. Short ones are joined, and tagged together."""

        def write(some: list[Line]) -> bytes:
            places = list(accumulate((len(line.text) + 2 for line in some[:-1]), initial=0))
            tagged = self._split_and_tag("\n\n".join([line.text for line in some]))
            objects = zip(some, self._text_objects(tagged, some, places), strict=True)
            # A record is answered even if it has no words, but a blank line is not.
            return self.json_lines_of(
                stream, (x for line, x in objects if x["tokens"] or line.offset is None)
            )

        for is_long, group in groupby(lines, lambda line: len(line.text) > LONGEST_WHOLE):
            if is_long:
                for line in group:
                    yield from self._json_of_long_line(stream, line, threads)
            else:
                yield from threads.stream(write, _in_blocks(group), ahead=2 * threads.count)

    def _json_of_long_line(self, stream: TextStream, line: Line, threads: Threads) -> Iterator[bytes]:
        """Write one object, a block at a time. Its lists wait in temporary files until they are whole."""
        limits.check_text_length(len(line.text))
        with ExitStack() as files:
            lists: dict[str, Any] = {}
            start, choices = 0, []
            for tagged in self._tag_blocks(line.text, threads):
                [answer] = self._text_objects(tagged, [line], [-start])
                start += len(tagged.text)
                choices.append(answer.pop("nbest", []))
                for key in [key for key in answer if key not in ("line", "text")]:
                    if key not in lists:
                        lists[key] = files.enter_context(SpooledTemporaryFile(LONGEST_WHOLE))
                    if items := json_lines([answer.pop(key)])[1:-2]:
                        lists[key].write(b", " * bool(lists[key].tell()) + items + b"\n")
            if self.nbest:
                answer["nbest"] = _join_nbest(choices, self.nbest)
            yield self.json_lines_of(stream, [answer]).removesuffix(b"}\n")
            for key, file in lists.items():
                file.seek(0)
                yield f', "{key}": ['.encode()
                yield from (items[:-1] for items in file)
                yield b"]"
            yield b"}\n"

    def _text_objects(self, tagged: TaggedText, lines: list[Line], places: list[int]) -> Iterator[JsonObject]:
        """Describe the lines that begin at these places of a text, with their sentences' lists joined."""
        text, words, tags, offsets, lemmas = tagged
        columns, lengths = self._json_columns(words, tags, lemmas), list(map(len, words))
        nbest = columns.pop("nbest", [])
        joined = {key: list(chain.from_iterable(rows)) for key, rows in columns.items()}
        firsts = np.append(np.searchsorted(offsets[:, 0], places), len(offsets))
        sentences = np.searchsorted(np.cumsum([0, *lengths]), firsts).tolist()
        own_offsets = offsets - np.array(places, np.int32).repeat(np.diff(firsts))[:, None]
        entities = self.model._entities(text, words, offsets) if self.model.scheme_ else []
        of_entities = [*np.searchsorted([x.start for x in entities], places).tolist(), len(entities)]
        for i, (line, (first, stop)) in enumerate(zip(lines, pairwise(firsts.tolist()), strict=True)):
            answer: JsonObject = {"line": line.number, "text": line.text}
            for key, values in joined.items():
                answer[key] = values[first:stop]
            answer["offsets"] = own_offsets[first:stop]
            answer["sentence_lengths"] = lengths[sentences[i] : sentences[i + 1]]
            if self.nbest:
                answer["nbest"] = _join_nbest(nbest[sentences[i] : sentences[i + 1]], self.nbest)
            if self.model.scheme_:
                own = entities[of_entities[i] : of_entities[i + 1]]
                own = [(a - places[i], b - places[i], *rest) for a, b, *rest in own]
                answer["entities"] = span_objects(own, offset=line.offset)
            yield answer

    def _tag_blocks(self, text: str, threads: Threads) -> Iterator[TaggedText]:
        """Tag a text a block at a time, since its tagged words take many times its own memory."""
        blocks = cut_text(text, Break.BLANK_LINE if self.wrapped else Break.NEW_LINE)
        return threads.stream(lambda block: self._split_and_tag(text[block]), blocks, ahead=2 * threads.count)

    def _split_and_tag(self, text: str) -> TaggedText:
        words, tags = self.model._tag_text(text, wrapped=self.wrapped)
        shows_lemmas = self.conllu or self.as_json or self._columns.filled == ["lemma"]
        lemmas = self._lemmas(words.whole(), tags) if shows_lemmas else None
        return TaggedText(text, words.whole(), tags, words.offsets(), lemmas)

    def _find_dead_end(self, stream: TextStream, passage: Passage) -> ValueError:
        """Tag a passage again line by line, to name the line at which no tagging is possible."""
        for line in passage.split(wrapped=self.wrapped):
            try:
                self._split_and_tag(line.text)
            except NoPathError as error:
                return no_tagging(stream, line.line, getattr(error, "token", line.text))
        return no_tagging(stream, passage.line, passage.text[:40])


def _in_blocks(lines: Iterable[Line]) -> Iterator[list[Line]]:
    block, size = [], 0
    for line in lines:
        block.append(line)
        if (size := size + len(line.text)) >= BLOCK_LENGTH:
            yield block
            block, size = [], 0
    yield from [block] * bool(block)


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
