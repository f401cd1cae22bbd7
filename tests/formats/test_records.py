"""Records in every container and shape give the same examples."""

import csv
import io
import json
import random
import zipfile

import numpy as np
import pytest

import pyseqlab as sl
from benchmarks.corpora import data_path
from pyseqlab.models.raw_text.annotations import SpanWarning
from pyseqlab.text.quotes import locate_quotes
from tests.commands import in_empty_folder, run, write  # noqa: F401
from tests.formats.test_exports import lines, marked, result, task

PEOPLE, TOWNS = ["Ida Berg", "Noor Aziz", "Wen Chu", "Pia Stahl"], ["Turin", "Accra", "La Paz"]
TEXTS = [f"On day {i} {name} rode to {town} ." for i, name in enumerate(PEOPLE) for town in TOWNS]
SPANS = [
    [
        (text.index(x), text.index(x) + len(x), "PER" if x in PEOPLE else "LOC")
        for x in PEOPLE + TOWNS
        if x in text
    ]
    for text in TEXTS
]
CLASSES = ["near", "far", "far"] * 4
PAIRS = list(zip(TEXTS, SPANS, strict=True))
RECORDS = [
    {"text": text, "intent": name, "ents": [{"start": a, "end": b, "label": x} for a, b, x in spans]}
    for (text, spans), name in zip(PAIRS, CLASSES, strict=True)
]
WORDS, TAGS = [["Ida", "left"], ["to", "La", "Paz"]], [["B-PER", "O"], ["O", "B-LOC", "I-LOC"]]
NAMES = ["O", "B-PER", "B-LOC", "I-LOC"]
NUMBERED = [
    {"tokens": words, "ner_tags": list(map(NAMES.index, tags))}
    for words, tags in zip(WORDS, TAGS, strict=True)
]

pytestmark = pytest.mark.filterwarnings("ignore:each span's end")


def as_csv(records, spell=json.dumps, **options):
    writer = csv.DictWriter(text := io.StringIO(), list(records[0]), **options)
    writer.writeheader()
    writer.writerows({k: x if isinstance(x, str) else spell(x) for k, x in row.items()} for row in records)
    return text.getvalue()


def token_index(text, offset):
    return len(text[:offset].split())


SHAPES = {
    "own keys": lambda t, a, b, x: {"entity_group": x, "score": 0.9, "end_position": b, "start_position": a},
    "keys without meaning": lambda t, a, b, x: {"n": 7, "hi": b, "lo": a, "was": t[a:b], "sort": x},
    "a pair": lambda t, a, b, x: {"name": t[a:b], "span": [a, b], "type": x},
    "a length": lambda t, a, b, x: {"offset": a, "length": b - a, "category": x},
    "points": lambda t, a, b, x: {"label": [x], "points": [{"start": a, "end": b - 1, "text": t[a:b]}]},
    "inclusive": lambda t, a, b, x: [a, b - 1, x],
    "label first": lambda t, a, b, x: [x, a, b],
    "synonyms": lambda t, a, b, x: {
        "start": a,
        "end": b,
        "entity": x,
        "value": t[a:b].replace("Turin", "TO"),
    },
    "quotes": lambda t, a, b, x: {"text": t[a:b], "type": x},
    "quotes, respelled": lambda t, a, b, x: {"entity": t[a:b].replace(" ", "\n ").lower(), "kind": x},
    "quotes in pairs": lambda t, a, b, x: [t[a:b], x],
    "quotes with wrong offsets": lambda t, a, b, x: {
        "text": t[a:b],
        "label": x,
        "start": a + 2,
        "end": b + 2,
    },
    "a key for each": lambda t, a, b, x: {x: t[a:b]},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_spans_of_any_shape(shape):
    records = [
        {"ref": "a reference that is longer than any of the texts", "doc": text, "found": found}
        for text, spans in PAIRS
        for found in [[SHAPES[shape](text, *span) for span in spans]]
    ]
    assert sl.read_spans(records) == (TEXTS, SPANS)
    assert sl.read_spans(write("a.csv", as_csv(records))) == (TEXTS, SPANS)


@pytest.mark.parametrize(
    "make",
    [
        lambda quotes: {"output": quotes},
        lambda quotes: {"output": {"entities": quotes}},
        lambda quotes: {"answer": f"```json\n{json.dumps(quotes)}\n```"},
        lambda quotes: quotes,
        lambda quotes: {label: found[0] for label, found in quotes.items()},
        lambda quotes: {"entities": {"type": list(quotes), "text": [x[0] for x in quotes.values()]}},
    ],
)
def test_quotes_under_their_labels(make):
    records = [{"id": 1, "text": t} | make({x: [t[a:b]] for a, b, x in spans}) for t, spans in PAIRS]
    assert sl.read_spans(records) == (TEXTS, SPANS)
    assert "12 texts, 24 spans" in run("train", write("a.csv", as_csv(records))).messages


def test_quotes_that_are_not_there_are_counted():
    records = [
        {"text": text, "out": {"LOC": [text[a:b], "Rome"][: 1 + ("Wen" in text)]}}
        for text, (_, (a, b, _)) in PAIRS
    ]
    with pytest.warns(SpanWarning, match=r"3 quotes not found in the text \('Rome' in the data, record 7"):
        assert sl.read_spans(records)[1] == [spans[1:] for spans in SPANS]


@pytest.mark.parametrize(
    ("text", "quotes", "found"),
    [
        ("Ann met Annabel and Ann.", ["Ann"], "[Ann] met Annabel and [Ann]."),
        ("New\nYork, not York", ["York", "New York"], "[New\nYork], not [York]"),
        ("US and us", ["US"], "[US] and us"),
        ("RM12.50 112.50 12", ["12.50", "12"], "RM[12.50] 112.50 [12]"),
        ("İ ACME  LTD", ["Acme Ltd"], "İ [ACME  LTD]"),
        ("राम ने आराम किया", ["राम"], "[राम] ने आराम किया"),
        ("去北京市", ["北 京"], "去[北京]市"),
        ("Zoe\u0308 Zoe", ["Zoë", "Zoe"], "[Zoe\u0308] [Zoe]"),
    ],
)
def test_where_a_quote_is_found(text, quotes, found):
    spans, missing = locate_quotes(text, [(quote, "X") for quote in quotes])
    for start, end, _ in reversed(spans):
        text = f"{text[:start]}[{text[start:end]}]{text[end:]}"
    assert (text, missing) == (found, [])


@pytest.mark.parametrize("inclusive", [0, 1])
def test_token_indices(inclusive):
    records = [
        {"id": "x" * 60, "ner": [[token_index(t, a), token_index(t, b) - inclusive, x] for a, b, x in spans]}
        for t, spans in PAIRS
    ]
    with_tokens = [record | {"pieces": t.split()} for record, t in zip(records, TEXTS, strict=True)]
    assert sl.read_spans(with_tokens) == (TEXTS, SPANS)
    assert sl.read_spans([x | {"text": " ".join(x["pieces"])} for x in with_tokens]) == (TEXTS, SPANS)
    with pytest.raises(ValueError, match="token indices"):
        sl.read_spans([record | {"text": t} for record, t in zip(records, TEXTS, strict=True)], inputs="text")


def test_a_suffix_is_no_inclusive_end():
    records = [
        {"text": f"{x}{end} 갔다", "label": [[0, 2, "LOC"]]} for x in ("서울", "부산") for end in "에로을"
    ]
    assert set(marked(*sl.read_spans(records))) == {"서울", "부산"}


def test_graphemes():
    records = [
        {"id": 1, "text": "मैं दिल्ली में हूँ", "label": [[2, 5, "LOC"]]},
        {"id": 2, "text": "👩‍🚒🇳🇴 in Oslo today", "label": [[6, 10, "LOC"]]},
    ]
    assert marked(*sl.read_spans(records)) == ["दिल्ली", "Oslo"]
    records = [{"id": 1, "text": "सीता दिल्ली गई थी", "label": [[0, 2, "PER"], [3, 5, "LOC"]]}]
    assert marked(*sl.read_spans(records)) == ["सीता", "दिल्ली"]


CONTAINERS = {
    "a.json": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"about": "x" * 99, "set": {"synonyms": [{"a": "b"}], "examples": RECORDS}}),
    "indented": json.dumps({"classes": ["PER"], "data": RECORDS}, indent=1),
    "by id": json.dumps({f"r{i}": record for i, record in enumerate(RECORDS)}),
    "columns": json.dumps({key: dict(enumerate(x[key] for x in RECORDS)) for key in RECORDS[0]}),
    "a.csv": as_csv(RECORDS),
    "python.tsv": as_csv(RECORDS, repr, delimiter="\t"),
    "nlu.yml": "nlu:\n- synonym: x\n  examples: |\n    - y\n"
    + "".join(
        f"- intent: {name}\n  examples: |\n"
        f'    - {t[:a]}[{t[a:b]}](PER:x){t[b:c]}[{t[c:d]}]{{"entity": "LOC"}} .\n'
        for (t, ((a, b, _), (c, d, _))), name in zip(PAIRS, CLASSES, strict=True)
    ),
    "a.xml": "<all>{}</all>".format(
        "\n".join(
            f'<s intent="{name}">{t[:a]}<PER>{t[a:b]}</PER>{t[b:c]}<e type="LOC">{t[c:d]}</e> .</s>'
            for (t, ((a, b, _), (c, d, _))), name in zip(PAIRS, CLASSES, strict=True)
        )
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", CONTAINERS)
def test_files(name):
    if name.endswith(".yml"):
        pytest.importorskip("yaml")
    for content in CONTAINERS[name], "\ufeff" + CONTAINERS[name].replace("\r", "").replace("\n", "\r\n"):
        assert sl.read_spans(write(name, content)) == (TEXTS, SPANS)
        assert sl.read_documents(name) == (TEXTS, CLASSES)
    assert "12 texts, 24 spans, 2 labels; 0 texts without spans" in run("train", name, "-o", "m").messages


@pytest.mark.parametrize(
    ("library", "make"),
    [
        ("numpy", lambda _, rows: iter(rows)),
        ("numpy", lambda _, rows: {key: [row[key] for row in rows] for key in rows[0]}),
        ("pandas", lambda pandas, rows: pandas.DataFrame(rows)),
        ("polars", lambda polars, rows: polars.DataFrame(rows)),
        ("pyarrow", lambda arrow, rows: arrow.Table.from_pylist(rows)),
        ("datasets", lambda datasets, rows: datasets.Dataset.from_list(rows).with_format("numpy")),
    ],
)
def test_records_in_memory(library, make):
    module = pytest.importorskip(library)
    assert sl.read_spans(make(module, RECORDS)) == (TEXTS, SPANS)
    assert sl.read_documents(make(module, RECORDS)) == (TEXTS, CLASSES)
    assert sl.read_tagged(make(module, NUMBERED), label_names=NAMES) == (WORDS, TAGS)
    rows = [
        {"sentence": i, "word": x, "tag": y} for i in (0, 1) for x, y in zip(WORDS[i], TAGS[i], strict=True)
    ]
    assert sl.read_tagged(make(module, rows)) == (WORDS, TAGS)


def test_arrays_and_spans_in_memory():
    assert sl.read_tagged([{k: np.array(x) for k, x in NUMBERED[0].items()}]) == (WORDS[:1], [["1", "0"]])
    records = [{"text": t, "spans": [(np.int64(a), b, x) for a, b, x in spans]} for t, spans in PAIRS]
    assert sl.read_spans(records) == (TEXTS, SPANS)


def test_class_labels_get_their_names():
    datasets = pytest.importorskip("datasets")
    data = datasets.Dataset.from_list(NUMBERED)
    data = data.cast_column("ner_tags", datasets.Sequence(datasets.ClassLabel(names=NAMES)))
    data.to_parquet("a.parquet")
    data.save_to_disk("saved")
    for source in data, "a.parquet", "saved":
        assert sl.read_tagged(source) == (WORDS, TAGS)
    with pytest.raises(ValueError, match=r"data\['train'\]"):
        sl.read_tagged(datasets.DatasetDict(train=data))


def test_parquet():
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.Table.from_pylist(RECORDS), "a.parquet")
    assert run("train", "a.parquet").text
    answers = map(json.loads, run("predict", "a.model", "a.parquet").text.splitlines())
    assert [[tuple(x.values())[:3] for x in answer["spans"]] for answer in answers] == SPANS
    with open("a.parquet", "r+b") as file:
        file.truncate(100)
    assert "damaged" in run("train", "a.parquet").error


def test_numbers_as_tags():
    assert "no spans can be seen" in run("train", data := write("a.jsonl", lines(NUMBERED))).messages
    assert "iob2" in run("train", data, "--label-names", ",".join(NAMES), "-o", "m").messages
    assert "no name for the label 3" in run("train", data, "--label-names", "O,B-PER,B-LOC").error


def test_spacy_s_files():
    spacy = pytest.importorskip("spacy")
    docs = list(spacy.blank("en").pipe(TEXTS))
    for doc, (person, town), name in zip(docs, SPANS, CLASSES, strict=True):
        doc.ents, doc.spans["sc"] = [doc.char_span(*person)], [doc.char_span(*town)]
        doc.cats = {x: float(x == name) for x in CLASSES}
    spacy.tokens.DocBin(docs=docs).to_disk("a.spacy")
    for source in "a.spacy", [doc.to_json() for doc in docs]:
        assert sl.read_spans(source) == (TEXTS, SPANS)
        assert sl.read_documents(source) == (TEXTS, CLASSES)
    assert sl.read_tagged("a.spacy")[1][0][3:6] == ["B-PER", "I-PER", "O"]


def choice(text, *names, **more):
    value = {"from_name": "kind", "type": "choices", "value": {"choices": list(names)}}
    return {"data": {"text": text, "label": "old"}, "annotations": [{"result": [value], **more}]}


@pytest.mark.parametrize(
    "records",
    [
        [choice("a b", "x"), choice("c d", "z", was_cancelled=True), choice("e f", "y")],
        [{"text": t, "label": x, "Comments": []} for t, x in (("a b", ["x"]), ("c d", []), ("e f", ["y"]))],
        [
            {"text": t, "k": x, "annotation_id": 1, "annotator": 2}
            for t, x in (("a b", "x"), ("c d", ""), ("e f", "y"))
        ],
        [
            {"text": t, "accept": x, "answer": "accept"}
            for t, x in (("a b", ["x"]), ("c d", []), ("e f", ["y"]))
        ],
        [
            {"text": text, "label": label, "answer": answer, "_input_hash": text, "_task_hash": label}
            for text, label, answer in [
                *[("a b", "x", "accept"), ("c d", "z", "accept")],
                *[("e f", "y", "accept"), ("c d", "z", "reject")],
            ]
        ],
    ],
)
def test_each_tool_s_classes(records):
    with pytest.warns(UserWarning, match="left out: 1 text"):
        assert sl.read_documents(records) == (["a b", "e f"], ["x", "y"])
    assert "--model classifier" in run("train", write("a.json", json.dumps(records))).error


def test_a_tagger_leaves_out_rejected_sentences():
    records = [x | {"answer": answer} for x, answer in zip(NUMBERED, ["accept", "reject"], strict=True)]
    with pytest.warns(UserWarning, match="1 text rejected"):
        assert sl.read_tagged(records)[0] == WORDS[:1]


def test_every_tag_of_label_studio_is_read():
    tasks = []
    for text, (person, (start, end, _)) in PAIRS:
        region = {"from_name": "place", "value": {"start": start, "end": end, "taxonomy": [["LOC"]]}}
        first = result(text, *person) | {"id": "a"}
        attribute = {"id": "a", "from_name": "mood", "value": {"start": 0, "end": 1, "choices": ["glad"]}}
        tasks.append(task(text, [], annotations=[{"result": [first, attribute, region]}]))
    assert sl.read_spans(tasks) == (TEXTS, SPANS)
    assert sl.read_spans(tasks, column="place")[1] == [spans[1:] for spans in SPANS]
    with pytest.raises(ValueError, match=r"no key or tag 'plase'.*'place'"):
        sl.read_spans(tasks, column="plase")


def test_the_key_of_the_spans_is_chosen_once():
    records = [{"text": text, "label": [], "imported": spans} for text, spans in PAIRS]
    with pytest.warns(SpanWarning, match="'imported' also holds spans"):
        assert sl.read_spans(records)[1] == [[]] * 12
    files = write("a", lines([{"text": TEXTS[0], "label": SPANS[0]}])), write("b", lines(records[1:3]))
    with pytest.warns(SpanWarning, match="'imported' also holds spans"):
        assert sl.read_spans(files)[1] == [SPANS[0], [], []]


def blank(n):
    return [{"id": -i, "text": f"Text {i}", "label": []} for i in range(n)]


DONE = [{"id": i, "text": text, "label": spans} for i, (text, spans) in enumerate(PAIRS, 1)]


@pytest.mark.parametrize(
    "records", [DONE + blank(30), blank(30) + DONE + blank(25) + DONE[:1] + blank(2) + DONE]
)
def test_an_unfinished_export(records):
    with pytest.raises(ValueError, match=r"30 texts in a row.*--empty"):
        sl.read_spans(records)
    assert len(sl.read_spans(records, empty="negative")[0]) == len(records)
    with pytest.warns(SpanWarning, match="texts without spans"):
        assert all(sl.read_spans(records, empty="skip")[1])


@pytest.mark.parametrize("share", [0.2, 0.9, 0.99])
def test_ordinary_negatives_need_no_option(share):
    for seed in range(10):
        rng = random.Random(seed)
        records = [blank(1)[0] if rng.random() < share else DONE[0] for _ in range(600)]
        assert len(sl.read_spans(records)[0]) == 600


def test_texts_that_a_tool_marks_as_read_are_negatives():
    assert len(sl.read_spans([x | {"answer": "accept"} for x in DONE + blank(99)])[0]) == 111


def test_a_file_for_each_annotator():
    every = [*DONE, *blank(1)]
    for name, own in ("a", range(6)), ("b", range(6, 13)):
        write(f"set/{name}.jsonl", lines(x if i in own else x | {"label": []} for i, x in enumerate(every)))
    with pytest.warns(SpanWarning, match="13 texts without spans that another file has too"):
        assert sl.read_spans("set") == ([*TEXTS, "Text 0"], [*SPANS, []])


def test_faulty_records_can_be_skipped():
    data = write(
        "a", lines(DONE[:6]) + '{"text": \n' + lines([DONE[6] | {"label": [[0, 99, "X"]]}, *DONE[7:]])
    )
    with pytest.raises(ValueError, match=r"line 7: this is not JSON.*--skip-faulty"):
        sl.read_spans(data)
    with pytest.warns(SpanWarning, match="2 records with a fault.*a, line 7: .*a, line 8: the X span"):
        assert sl.read_spans(data, skip_faulty=True)[0] == TEXTS[:6] + TEXTS[7:]
    with pytest.warns(UserWarning, match="line 2"):
        assert sl.read_documents(write("b", "x\tone\nnone\ny\ttwo\n"), skip_faulty=True)[1] == ["x", "y"]


def zipped():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.jsonl"), lines(DONE))  # A fixed date keeps the test's id fixed.
    return data.getvalue()


PICTURE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
ONE_SPAN = {"text": "Ida left", "spans": [{"start": 0, "end": 3, "label": "X"}], "answer": "accept"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a", zipped(), "zip or tar: unpack it"),
        ("a", PICTURE, "a picture"),
        ("a", "<a><b><c><d>x</d></c></b></a>", "XML of an unknown shape"),
        ("a.xml", "<a>" * 10**5 + "</a>" * 10**5, "XML of an unknown shape"),
        ("a", '<!DOCTYPE a [<!ENTITY x "y">]><a><b><c>&x;</c></b></a>', "declares entities"),
        ("a.yml", "name: build\n", "not Rasa's"),
        ("a.yml", "a: &a [x, x]\nnlu: [*a, *a]\n", "aliases"),
        ("a.yml", "[" * 10**5, "nesting"),
        ("a.json", "[" * 10**5, "nested too deeply"),
        ("a", json.dumps({"train": DONE, "test": DONE}), "under 'train' and 'test'"),
        ("a", "7|t|A title\n7|a|Text\n7\t0\t1\tA\tX\tD1\n", "PubTator"),
        ("a", json.dumps([task("/data/upload/1/a.txt", [], data={"text": "/data/upload/1/a.txt"})]), "paths"),
        ("a", lines([ONE_SPAN | {"_view_id": "ner"}]), "yes-or-no"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_is_not_read_is_named_for_what_it_is(name, content, message):
    if name.endswith(".yml"):
        pytest.importorskip("yaml")
    for read in sl.read_spans, sl.read_tagged, sl.read_documents:
        with pytest.raises(ValueError, match=message):
            read(write(name, content))


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (sl.read_documents, "text,label\na b,x\nc d,y\ne f,x#y\n", "line 4: this text has several classes"),
        (sl.read_documents, "text,label\na b,x|y\nc d,y|x\n", "several classes"),
        (sl.read_documents, lines([choice("a b", "x", "y")]), r"several classes \(x, y\)"),
        (sl.read_documents, "x\ta\ny\tb\n" * 2000 + 'x\t"one\ntwo\tthree"\n', "line 4002: a quoted cell"),
        (
            sl.read_documents,
            as_csv([{"text": t, "label": spans} for t, spans in PAIRS]),
            "spans, not classes",
        ),
        (sl.read_tagged, "of I-ORG\nParma I-ORG B-LOC\nis O\n", "nested spans"),
        (sl.read_tagged, "of\tI-ORG\nParma\tI-ORG B-LOC\nis\tO\n", "line 2: .*nested spans"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_no_label(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(write("a", content))


@pytest.mark.parametrize("separator", " \t")
def test_a_byte_order_mark_may_be_a_token(separator):
    data = write("a", "a O\nb O\n\n\ufeff O\nc O\n\n\ufeffd O\n".replace(" ", separator))
    assert sl.read_tagged(data)[0] == [["a", "b"], ["\ufeff", "c"], ["d"]]


def test_brat_with_tabs():
    write("a.txt", TEXTS[0])
    assert sl.read_spans(write("a.ann", "T1\tPER\t9\t17\tIda Berg\n"))[1] == [SPANS[0][:1]]


def test_another_note_is_no_space_after():
    rows = "1\ta\t_\tX\t_\t_\t0\t_\t_\tCorrectSpaceAfter=No\n2\tb\t_\tX\t_\t_\t0\t_\t_\t_\n"
    assert sl.read_texts(write("a.conllu", rows)) == ["a b"]


def test_labels_without_roles():
    data = write("a", "Ida\tPERSON\nBerg\tPERSON\nrode\tO\nto\tO\nthe\tO\nold\tO\nTurin\tCITY\n\n" * 4)
    assert "--scheme io" in run("train", data, "-o", "m").messages
    for kind in "perceptron", "crf", "hmm":
        assert run("train", data, "--scheme", "io", "--model", kind, "-o", "m").text
        assert json.loads(run("evaluate", "m", data, "--json").text)["spans"]["PERSON"]["gold"] == 4
        found = sl.load("m").predict_entities("Ida Berg rode to the old Turin")
        assert [span[:3] for span in found] == [(0, 8, "PERSON"), (25, 30, "CITY")]


def test_a_picture_in_a_folder_is_passed_over():
    write("set/a.png", PICTURE), write("set/b.txt", TEXTS[0])
    for kind in "extractor", "classifier":
        assert run("train", write("a.json", CONTAINERS["a.json"]), "--model", kind, "-o", "m").text
        answer = run("predict", "m", "set")
        assert len(answer.text.splitlines()) == 1
        assert "a.png: this is not text, but a picture" in answer.messages


@pytest.mark.filterwarnings("ignore::pyseqlab.models.raw_text.annotations.SpanWarning")
@pytest.mark.parametrize(
    ("name", "n_texts"),
    [("hwu64/test.json.gz", 1076), ("citations/core.xml.gz", 1514), ("multileg-en/test", 656)],
)
def test_real_corpora(name, n_texts):
    assert len(sl.read_spans(data_path(name))[0]) == n_texts


def test_files_of_several_tools():
    files = [
        write("a", lines(DONE[:4])),
        write("b", json.dumps([task(*pair, data={"text": pair[0]}) for pair in PAIRS[4:8]])),
        write("c", lines({"text": x["text"], "label": x["ents"]} for x in RECORDS[8:])),
    ]
    assert sl.read_spans(files) == (TEXTS, SPANS)


@pytest.mark.parametrize(
    "make",
    [
        lambda t, spans: [
            {"text": t, "e": [{"start": a, "end": b, "by": "me", "kind": x} for a, b, x in spans]}
        ],
        lambda t, spans: [{"text": t, "label": None, "spans": spans, "data": {"from": "web"}}],
        lambda t, spans: [{"text": t, "start": a, "end": b, "type": x} for a, b, x in spans],
        lambda t, spans: [
            {"text": t, "reply": f"Sure!\n```json\n{json.dumps({t[a:b]: x for a, b, x in spans})}\n```"}
        ],
        lambda t, spans: [(t, spans)],
        lambda t, spans: [
            {"tokenized_text": t.split(), "ner": [[3, 4, "PER"], [7, len(t.split()) - 2, "LOC"]]}
        ],
    ],
)
def test_more_shapes_of_records(make):
    assert sl.read_spans([record for pair in PAIRS for record in make(*pair)]) == (TEXTS, SPANS)


def test_a_suggestion_is_no_answer():
    records = [
        {"text": x["text"], "ner.suggestion": x["ents"][:1], "ner.responses": [x["ents"]]} for x in RECORDS
    ]
    with pytest.warns(SpanWarning, match="'ner.suggestion' also holds spans"):
        assert sl.read_spans(records) == (TEXTS, SPANS)


def test_documents_that_resemble_something_else():
    texts, classes = ['["a", "b"] fails', '{"a": 1}', "So #wow"], ["C", "C#", "C"]
    records = [
        {"text": t, "label": x, "url": "u" * 50, "tags": ["wow"]} for t, x in zip(texts, classes, strict=True)
    ]
    assert sl.read_documents(records) == (texts, classes)
    rows = [
        {"text": t, "label": x, "town": t[a:b]} for (t, (_, (a, b, _))), x in zip(PAIRS, CLASSES, strict=True)
    ]
    assert "--model classifier" in run("train", write("a.csv", as_csv(rows))).error


def test_two_tags_of_classes():
    tasks = [choice(text, "x") for text in TEXTS]
    for each in tasks:
        each["annotations"][0]["result"].append({"from_name": "tone", "value": {"choices": ["y"]}})
    with pytest.raises(ValueError, match="kind or tone could be the class"):
        sl.read_documents(tasks)
