"""Take each record, row or line, or each file of a folder, as one text, and parse it into fields."""

from collections.abc import Iterator
from dataclasses import dataclass

from pyseqlab.formats._writers import to_json
from pyseqlab.formats.layout import Layout, unused_name
from pyseqlab.formats.records.containers import find_records, table_records
from pyseqlab.formats.records.examples import with_answer
from pyseqlab.formats.records.record import Record
from pyseqlab.formats.tables import as_text, spell_row
from pyseqlab.formats.text_input import TextStream, read_passages
from pyseqlab.streaming.job import WholeTextsJob


@dataclass(kw_only=True)
class RecordsJob(WholeTextsJob):
    """Such a job takes each row, line or file as a record."""

    table: Layout | None = None
    """This is the layout of the file that is being read, if that is a table."""

    def __post_init__(self) -> None:
        if self.conllu or self.append or self.nbest or self.confidence or self.request.column is not None:
            raise ValueError("--to, --parse and --redact take no --conllu, --nbest, --confidence or --column")
        if hasattr(self.model, "rules"):
            self.model.predict([], **self.choices)  # It checks the choices.

    def find_records(self, stream: TextStream) -> Iterator[Record] | None:
        request, self.table = self.request, None
        if (records := find_records(stream, request)) is not None:
            return records
        if request.format in ("csv", "tsv") or (self.is_table(stream) and request.format is None):
            self.table, records = table_records(stream, request)
        return records or self.find_lines(stream)

    def find_lines(self, stream: TextStream) -> Iterator[Record] | None:
        def records() -> Iterator[Record]:
            for passage, _ in read_passages(stream, "paragraph" if self.wrapped else "line"):
                for text, line, _ in (lines := list(passage.split(wrapped=self.wrapped))):
                    stream.is_between_blocks = line == lines[-1].line
                    yield Record(stream.name, line, {"line": line, "text": text.lstrip("\ufeff")})

        return records()

    def answer_file(self, path: str, text: str) -> bytes:
        text, self.table = text.removeprefix("\ufeff"), None
        return self.answer_texts([Record(path, 0, {"path": path, "text": text})], [text], ["text"])

    def label_records(self, stream: TextStream, records: list[Record]) -> Iterator[bytes]:
        is_first = self.layout is None
        layout, texts = self.read_texts(records)
        if is_first and self.table and self.table.header_line and not self.as_json:
            yield self.header(self.table)
        self.leave_gap(answer := self.answer_texts(records, texts, list(layout.names)), stream)
        yield answer

    def read_texts(self, records: list[Record]) -> tuple[Layout, list[str]]:
        layout, block = self.read_records(records)
        return layout, block.inputs

    def header(self, table: Layout) -> bytes:
        raise NotImplementedError

    def answer_texts(self, records: list[Record], texts: list[str], keys: list[str]) -> bytes:
        """Write the answer for some records, whose texts are under these keys."""
        raise NotImplementedError


class ParsingJob(RecordsJob):
    """A table gains a column for each label, and any other record the key `fields`."""

    def header(self, table: Layout) -> bytes:
        names = [unused_name(table.names, label, f"predicted {label}") for label in self._labels]
        return (table.header + spell_row(["", *map(as_text, names)], table)).encode()

    def find_lines(self, stream: TextStream) -> Iterator[Record] | None:
        """Take a file as one text if the model's texts had several lines, unless a format says otherwise."""
        if self.request.format or not any(
            layer.emissions.fields.has_lines for layer in self.model._finder.layers
        ):
            return super().find_lines(stream)
        return iter(
            [Record(stream.name, 0, {"path": stream.name, "text": stream.text().removeprefix("\ufeff")})]
        )

    @property
    def _labels(self) -> list[str]:
        return list(self.choices["labels"] or self.model.labels_)

    def answer_texts(self, records: list[Record], texts: list[str], keys: list[str]) -> bytes:
        found = self.model.parse(texts, labels=self.choices["labels"], n_jobs=self.n_threads)
        lines = []
        for record, fields in zip(records, found, strict=True):
            if self.table and not self.as_json:
                values = [fields.get(label) or "" for label in self._labels]
                cells = [as_text(x) if isinstance(x, str) else to_json(x) for x in values]
                lines.append(spell_row([*record.fields.values(), *cells], self.table))
            else:
                lines.append(with_answer(record, fields, name="fields"))
        return "".join(lines).encode(errors="backslashreplace")
