"""The scores that the guides promise, where no other benchmark has them."""

import pytest

import pyseqlab as sl
from benchmarks.corpora import EWT, data_path
from benchmarks.test_vectors import vectors  # noqa: F401
from pyseqlab.metrics import exact_matches, sum_matches
from pyseqlab.spans import find_spans

TEACHER = "dslim/bert-base-NER"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::pyseqlab.models.raw_text.annotations.SpanWarning"),
]


def f1(gold, predicted):
    return 100 * sum_matches(exact_matches(gold, predicted).values()).f1


def test_addresses(record):
    train, test = (sl.read_spans(data_path(f"usaddress/{split}.xml.gz")) for split in ("train", "test"))
    record("F1", 100 * sl.SpanExtractor().fit(*train).score(*test))


def test_intents_and_slots(record):
    """`hwu64` is the merged Rasa files of fold 1 of xliuhw/NLU-Evaluation-Data."""
    train, test = (data_path(f"hwu64/{split}.json.gz") for split in ("train", "test"))
    (texts, intents), (_, spans), slots = sl.read_documents(train), sl.read_spans(train), {}
    classifier, extractor = (
        sl.PerceptronClassifier().fit(texts, intents),
        sl.SpanExtractor().fit(texts, spans),
    )
    for intent, row in zip(intents, spans, strict=True):
        slots.setdefault(intent, set()).update(label for _, _, label in row)
    texts, gold = sl.read_spans(test)
    record("intents", 100 * classifier.score(*sl.read_documents(test)))
    record("slots, F1", 100 * extractor.score(texts, gold))
    found = [extractor.predict_one(x, labels=slots[classifier.predict_one(x)]) for x in texts]
    record("slots of the predicted intent, F1", f1(gold, found))


@pytest.fixture(scope="module")
def teacher():
    """The teacher's spans for some texts, without MISC, which Universal NER lacks. It runs on one thread."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.set_num_threads(1)
    try:
        pipeline = transformers.pipeline("ner", TEACHER, aggregation_strategy="first")
    except OSError as error:
        pytest.skip(f"needs {TEACHER}: {error}")

    def label(texts):
        by_length = sorted(set(texts), key=len)  # Batches of like length need the least padding.
        found = dict(zip(by_length, pipeline(by_length, batch_size=16), strict=True))
        rows = ([(x["start"], x["end"], x["entity_group"]) for x in found[text]] for text in texts)
        return [[span for span in row if span[2] != "MISC"] for row in rows]

    return label


def universal_ner(split):
    path = data_path(f"uner-en-ewt/en_ewt-ud-{split}.iob2.gz")
    texts, rows = sl.read_texts(path), []
    for text, words, tags in zip(texts, *sl.read_tagged(path), strict=True):
        offsets, end = [], 0
        for word in words:
            offsets.append((start := text.index(word, end), end := start + len(word)))
        rows.append([chunk.span(text, offsets)[:3] for chunk in find_spans(tags)])
    return texts, rows


def test_a_student_beside_its_teacher(compare, record, cache, teacher, vectors):  # noqa: F811
    """The teacher labels EWT's training text, which takes ten minutes. pytest's cache keeps the labels."""
    texts = sl.read_texts(data_path(EWT.format("train")))
    cache.set("teacher/spans", spans := cache.get("teacher/spans", None) or teacher(texts))
    student, (test, gold) = sl.SpanExtractor(vectors=vectors).fit(texts, spans), universal_ner("test")
    record("the teacher's F1", f1(gold, teacher(test)))
    record("the student's F1", 100 * student.score(test, gold))
    record("the same without vectors", 100 * sl.SpanExtractor().fit(texts, spans).score(test, gold))
    some = test[::8]
    count = sum(len(text.split()) for text in some)
    compare(lambda: student.predict(some), {TEACHER: lambda: teacher(some)}, target=1000, count=count)
