import os
import subprocess
import sys

import pytest

import pyseqlab as sl
from pyseqlab import demo
from tests.commands import in_empty_folder  # noqa: F401
from tests.models.raw_text.test_jobs import banks
from tests.models.test_lemmas import language

spacy = pytest.importorskip("spacy")


def pipeline(model):
    model.save("m")
    nlp = spacy.blank("xx")
    nlp.add_pipe("pyseqlab", config={"model": "m"})
    return nlp


def treebank_tagger():
    words, tags, lemmas = language(60, 0)
    return sl.PerceptronTagger().fit(words, tags, lemmas=lemmas)


def test_a_tagger_sets_the_attributes_of_tokens():
    words, tags, lemmas = (rows[0] + rows[1] for rows in language(2, 1))
    empty, doc = pipeline(treebank_tagger()).pipe(["", " ".join(words).replace(" ", "\n", 1)])
    assert (len(empty), doc[1].pos_, doc[1].lemma_) == (0, "SPACE", "\n")
    tokens = [token for token in doc if not token.is_space]
    assert [f"{token.pos_}|{str(token.morph) or '_'}" for token in tokens] == tags
    assert [token.lemma_ for token in tokens] == lemmas
    assert [x.tag_ for x in pipeline(sl.BaselineTagger().fit([["a", "b"]], [["DT", "NN"]]))("b a")] == [
        "NN",
        "DT",
    ]


def test_a_tagger_of_spans_sets_entities():
    nlp = pipeline(sl.PerceptronTagger().fit([["Jo", "Li", "naps"]], [["B-PER", "I-PER", "O"]]))
    assert [(x.text, x.label_) for x in nlp("Jo  Li naps").ents] == [("Jo  Li", "PER")]


def test_no_span_of_an_extractor_is_lost():
    extractor = sl.SpanExtractor(rules={"N": ["7"]}).fit(*banks(60, 0))
    doc = pipeline(extractor)("Ask the Bank of Tusk now. a7")
    assert [x.text for x in doc.ents] == ["Bank of Tusk"]
    assert [x.text for x in doc.spans["sc"]] == ["Bank of Tusk", "Tusk", "a7"]
    assert doc.spans["sc"].attrs["offsets"] == [list(span[:2]) for span in extractor.predict_one(doc.text)]


def test_a_classifier_sets_the_chances_of_classes():
    model = sl.NaiveBayesClassifier().fit(*sl.read_documents(demo.DOCUMENTS_TRAIN))
    assert pipeline(model)("so good").cats == dict(
        zip(model.labels_, model.predict_proba(["so good"])[0], strict=True)
    )


def test_the_model_travels_with_the_pipeline():
    nlp, texts = pipeline(treebank_tagger()), [" ".join(words) for words in language(6, 1)[0]]
    expected = [[token.lemma_ for token in doc] for doc in nlp.pipe(texts)]
    nlp.to_disk("saved")
    os.remove("m")
    assert [
        [x.lemma_ for x in doc] for doc in spacy.load("saved").pipe(texts, n_process=2, batch_size=2)
    ] == expected
    twin = spacy.blank("xx").from_config(nlp.config)
    with pytest.raises(ValueError, match="no model at 'm'"):
        twin("a")
    assert [x.lemma_ for x in twin.from_bytes(nlp.to_bytes())(texts[0])] == expected[0]
    script = f"import spacy; print(len({{x.pos_ for x in spacy.load('saved')({texts[0]!a})}}))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "5"


def test_the_spans_of_an_earlier_component_stay():
    nlp = pipeline(sl.SpanExtractor(rules={"CITY": ["Oslo"]}))
    ruler = nlp.add_pipe("span_ruler", config={"spans_key": "sc"}, first=True)
    ruler.add_patterns([{"label": "BOAT", "pattern": "ferry"}])
    doc = nlp("The ferry left Oslo")
    group = doc.spans["sc"]
    assert [span.label_ for span in group] == ["BOAT", "CITY"]
    assert group.attrs["offsets"] == [[4, 9], [15, 19]]


def test_a_byte_order_mark_costs_no_entity():
    tagger = sl.BaselineTagger().fit([["Jo", "naps", "naps"]], [["B-PER", "O", "O"]])
    for model in tagger, sl.SpanExtractor(rules={"PER": ["Jo"]}):
        assert [(x.start, x.end, x.label_) for x in pipeline(model)("\ufeffJo naps").ents] == [(0, 1, "PER")]
