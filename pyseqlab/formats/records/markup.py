"""These containers hold marked-up text: brat's pairs of files, Rasa's YAML, XML, and spaCy's DocBin."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pyseqlab.errors import import_extra
from pyseqlab.formats.records.record import Fields, RawSpan, Record
from pyseqlab.formats.roles import INPUT_NAMES, is_named
from pyseqlab.formats.text_input import TextStream, read_text
from pyseqlab.limits import MAX_NESTING
from pyseqlab.storage.atomic import PathLike

_BRAT_SPAN = re.compile(
    r"T\S*\s+([^\t]+?)[ \t]+(\d{1,18}[ \t]\d{1,18}(?:;\d{1,18} \d{1,18})*)(?: *\t(.*)| +(.*))?", re.DOTALL
)
_RASA_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\(([^:()]+)(?::[^()]*)?\)|(\{[^{}]*\}|\[\{[^\[\]]*\}\]))")
_RASA_KEYS = {"nlu", "stories", "rules", "responses", "intents", "pipeline"}


def _partner(path: PathLike, suffix: str) -> Path:
    """Find the other file of a pair, whose suffix may be in capitals."""
    lower, upper = Path(path).with_suffix(suffix), Path(path).with_suffix(suffix.upper())
    return upper if upper.exists() and not lower.exists() else lower


def annotation_file(path: PathLike) -> Path | None:
    """Find the .ann file that a path names, or that stands beside the text that it names."""
    suffix = Path(path).suffix.lower()
    if suffix == ".txt" and _partner(path, ".ann").exists():
        return _partner(path, ".ann")
    return Path(path) if suffix == ".ann" else None


def brat_record(stream: TextStream) -> Record:
    """Read the text and the spans of an .ann file, but not its relations, events, attributes or notes."""
    spans = []
    for number, line in enumerate(stream.lines(), 1):
        line = line.lstrip("\ufeff \t").rstrip("\r\n")
        if found := _BRAT_SPAN.fullmatch(line):
            offsets, quote = tuple(map(int, re.split("[ \t;]", found[2]))), found[3] or found[4] or ""
            spans.append(RawSpan(offsets, found[1], quote.strip() or None, f"{stream.name}, line {number}"))
        elif line.strip() and (line[0] == "T" or not re.match(r"[REAMN#*]\S*\s", line)):
            raise stream.fault(number, "this is no brat annotation: write a span as T1<TAB>Type 0 5<TAB>text")
    text = read_text(_partner(stream.name, ".txt"), stream.encoding)
    return Record(stream.name, 0, {"text": text, "spans": spans}, tool="brat")


def _joined(parts: Iterable[tuple[str, list[str]]]) -> Fields:
    """Join the parts of a text, and give each a span for each of its labels."""
    texts, spans, end = [], [], 0
    for text, labels in parts:
        texts.append(text)
        start, end = end, end + len(text)
        spans += [RawSpan((start, end), label, text) for label in labels]
    return {"text": "".join(texts), "spans": spans}


def rasa_records(stream: TextStream) -> Iterator[Record]:
    """Yield the examples of each intent. Rasa's other files, such as its stories, have none."""
    yaml, text = import_extra("yaml", "yaml", "reading YAML"), stream.text()
    loader, depth = getattr(yaml, "CBaseLoader", yaml.BaseLoader), 0
    try:
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING or isinstance(event, yaml.AliasEvent):
                raise stream.fault(event.start_mark.line + 1, "YAML with aliases or deep nesting is not read")
        data = yaml.load(text, loader)
    except yaml.YAMLError as error:
        raise stream.fault(None, f"this is not YAML ({' '.join(str(error).split())}): correct it") from None
    if not isinstance(data, dict) or _RASA_KEYS.isdisjoint(data):
        raise stream.fault(None, "this is YAML, but not Rasa's, which has its examples under `nlu`")
    for block in data.get("nlu") or ():
        if not isinstance(block, dict) or "intent" not in block:
            continue
        origin = f"{stream.name}, intent {block['intent']}, example"
        try:
            examples = block["examples"]
            if isinstance(examples, str):
                examples = [line.strip()[1:] for line in examples.split("\n") if line.strip()[:1] == "-"]
            for number, example in enumerate(examples, 1):
                marked = example["text"] if isinstance(example, dict) else example
                fields = _joined(_rasa_parts(marked.strip())) | {"intent": block["intent"]}
                yield Record(origin, number, fields, "", "Rasa", True, ("spans", "intent"))
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
            raise ValueError(f"{origin}s: write each as `- to [Oslo](city)`, under `examples: |`") from None


def _rasa_parts(example: str) -> Iterator[tuple[str, list[str]]]:
    done = 0
    for found in _RASA_ENTITY.finditer(example):
        entities = json.loads(f"[{found[3].strip('[]')}]") if found[3] else [{"entity": found[2]}]
        yield example[done : found.start()], []
        yield found[1], [entity["entity"].strip() for entity in entities]
        done = found.end()
    yield example[done:], []


def xml_records(stream: TextStream) -> Iterator[Record]:
    """Yield a record for each child of the root. Its own children are its spans, or else its columns."""
    from xml.etree import ElementTree

    if "<!ENTITY" in (text := stream.text().lstrip("\ufeff \t\r\n")):
        raise stream.fault(None, "XML that declares entities is not read: write them out")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise stream.fault(None, f"this is not well-formed XML ({error}): correct it") from None
    has_loose_text = any((x or "").strip() for x in [root.text, *(element.tail for element in root)])
    leaves = [field for element in root for field in element]
    has_offsets = any(is_named(name, "start|begin|offset|spans?") for x in leaves for name in x.attrib)
    if has_loose_text or has_offsets or any(map(len, leaves)) or not any(x.text for x in leaves):
        shape = "<data><record><name>Ada</name> left</record></data>"
        raise stream.fault(
            None, f"this is XML of an unknown shape: give each field an element, as in {shape}"
        )
    has_columns = all(any(is_named(_name(x), *INPUT_NAMES["document"]) for x in each) for each in root)
    origin = f"{stream.name}, record"
    for number, element in enumerate(root, 1):
        if has_columns:
            yield Record(origin, number, element.attrib | {_name(x): x.text or "" for x in element})
            continue
        parts: list[tuple[str, list[str]]] = [((element.text or "").lstrip(), [])]
        for field in element:
            gap = (field.tail or "").rstrip() if field is element[-1] else field.tail or ""
            parts += [(field.text or "", [_name(field)]), (" " if gap.isspace() and "\n" in gap else gap, [])]
        fields = element.attrib | _joined(parts)
        fields["tokens"] = [word for part, _ in parts for word in part.split()]
        fields["tags"] = [(labels or ["O"])[0] for part, labels in parts for _ in part.split()]
        yield Record(origin, number, fields, "", "XML", True, ("spans",))


def _name(element: Any) -> str:
    """Name a field by its `type` or `label`, or else by its tag without the namespace."""
    named = (value for key, value in element.attrib.items() if is_named(key, "type|label"))
    return str(next(named, element.tag.rpartition("}")[2]))


def spacy_records(stream: TextStream) -> Iterator[Record]:
    """Yield each Doc with its entities and span groups, its classes, and whichever tags its tokens have."""
    spacy = import_extra("spacy", "spacy", "reading spaCy's files")
    try:
        docs = list(spacy.tokens.DocBin().from_bytes(stream.file.read()).get_docs(spacy.vocab.Vocab()))
    except (ValueError, LookupError, TypeError):
        raise stream.fault(None, "this is compressed data, but no DocBin of spaCy's") from None
    for number, doc in enumerate(docs, 1):
        fields: Fields = {"text": doc.text, "tokens": [token.text for token in doc]}
        fields |= {"cats": doc.cats} if doc.cats else {}
        if doc.has_annotation("ENT_IOB", require_complete=True) or doc.ents or doc.spans:
            spans = [*doc.ents, *(span for group in doc.spans.values() for span in group)]
            fields["spans"] = [
                RawSpan((x.start_char, x.end_char), x.label_, x.text) for x in spans if x.label_
            ]
            fields["ner"] = [f"{x.ent_iob_}-{x.ent_type_}" if x.ent_type_ else "O" for x in doc]
        for name, attribute in ("upos", "pos_"), ("xpos", "tag_"), ("lemma", "lemma_"):
            if any(tags := [getattr(token, attribute) for token in doc]):
                fields[name] = tags
        yield Record(f"{stream.name}, record", number, fields, "", "spaCy", "spans" in fields)
