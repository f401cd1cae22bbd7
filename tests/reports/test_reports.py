import random
import re

import pytest
from sklearn import metrics

import pyseqlab as sl
from pyseqlab import demo
from pyseqlab.reports import (
    Evaluation,
    ablate,
    describe,
    evaluate,
    explain,
    plot_confusions,
    plot_learning_curves,
)
from pyseqlab.reports.plots import LABELS_SHOWN
from pyseqlab.text.printing import table, without_controls

TRAIN, DEV = sl.read_tagged(demo.SENTENCES_TRAIN), sl.read_tagged(demo.SENTENCES_DEV)


@pytest.fixture(scope="module")
def tagger():
    return sl.PerceptronTagger(passes=3).fit(*TRAIN, dev=DEV)


def test_label_scores_agree_with_scikit_learn():
    rng = random.Random(0)
    gold, predicted = rng.choices("NNNVAX", k=300), rng.choices("NNVAY", k=300)
    figures = Evaluation([gold], [gold], [predicted]).to_dict()
    peer = metrics.classification_report(gold, predicted, output_dict=True, zero_division=0)
    assert figures["accuracy"] == peer["accuracy"]
    assert figures["most_common"] == {"label": "N", "count": gold.count("N"), "share": gold.count("N") / 300}
    assert "f1" not in figures
    for label in "NVAXY":
        ours = [figures["labels"][label][key] for key in ("precision", "recall", "f1", "gold")]
        assert ours == pytest.approx(list(peer[label].values()))
    matrix = metrics.confusion_matrix(gold, predicted, labels=list("NVAXY"))
    for confusion in figures["confusions"]:
        assert (
            confusion["count"]
            == matrix["NVAXY".index(confusion["gold"]), "NVAXY".index(confusion["predicted"])]
        )


def test_known_and_unknown_words_are_scored_apart():
    baseline = sl.BaselineTagger().fit([["a", "a", "b"]], [["X", "X", "Y"]])
    evaluation = evaluate(baseline, [["a", "b"], [], ["c", "d", "e"]], [["X", "X"], [], ["X", "X", "NEW"]])
    assert (evaluation.overall, evaluation.known, evaluation.unknown) == ((3, 5), (1, 2), (2, 3))
    assert [line.split() for line in evaluation.errors().splitlines() if "wrong" in line] == [
        ["b", "X", "Y", "<--", "wrong"],
        ["e", "NEW", "X", "<--", "wrong"],
    ]


def test_span_scores():
    gold, predicted = [["B-X", "I-X", "O", "B-Y"]], [["B-X", "I-X", "B-X", "B-X"]]
    evaluation = Evaluation(gold, gold, predicted, scheme="iob2")
    assert evaluation.f1 == evaluation.to_dict()["f1"] == pytest.approx(0.4)
    assert re.search(r"span precision +1/3.*\nspan recall +1/2", str(evaluation))


def test_tables_line_up_in_any_script_and_disarm_escapes():
    assert table([("名", 1000), ("e\u0301", 2), ("\x1b[0m", 3)], "<>").splitlines() == [
        "名       1,000",
        "e\u0301            2",
        "\\x1b[0m      3",
    ]


def test_odd_names_survive_inspection():
    odd = sl.PerceptronTagger(features="basic").fit([["a\nb", "c\0", "\ud800"]], [["é", "名", "é"]])
    text = describe(odd)
    assert all(name in text for name in ("é", "名", "word=a\\nb", "word=c\\x00"))
    assert "\0" not in text
    assert text.encode()


def test_describe_lists_the_strongest_first(tagger):
    weights = {feature: weight for (feature, label), weight in tagger.weights().items() if label == "DET"}
    best = max(weight for feature, weight in weights.items() if not feature.startswith("<prev>"))
    assert re.search(rf"\nDET +{best:.3f}  ", describe(tagger, top=1, labels=["DET"]))
    with pytest.raises(ValueError, match="no label 'DT'"):
        describe(tagger, labels=["DT"])


@pytest.mark.parametrize("kind", [sl.PerceptronTagger, sl.HMMTagger])
def test_an_explanation_is_the_cost_of_changing_one_label(kind):
    model, tokens = kind().fit(*TRAIN), ["They", "light", "a", "zork"]
    A, B = model.factor_scores(tokens)
    path, score = sl.viterbi(A, B)
    for t, part in enumerate(explain(model, tokens).split("\n\n")):
        rival, lead = re.search(r"ahead of (\w+) by (\S+)", part).groups()
        changed = {
            label: sl.path_score(A, B, [*path[:t], i, *path[t + 1 :]])
            for i, label in enumerate(model.labels_)
            if i != path[t]
        }
        assert changed[rival] == pytest.approx(max(changed.values()))
        assert float(lead) == pytest.approx(score - changed[rival], abs=1e-3)
        assert sum(float(line.split()[0]) for line in part.splitlines()[1:]) == pytest.approx(
            float(lead), abs=0.01
        )


def test_an_ablation_row_is_a_tagger_with_those_features():
    ablation = ablate(sl.PerceptronTagger(passes=2), *TRAIN, dev=DEV)
    scores = {trial.name: trial.score for trial in ablation.trials}
    for name, features in ("basic", ["basic"]), ("basic + shape", ["basic", "shape"]), ("all", "default"):
        assert scores[name] == sl.PerceptronTagger(passes=2, features=features, refine=True).fit(
            *TRAIN
        ).score(*DEV)


@pytest.mark.parametrize("kind", [sl.PerceptronTagger, sl.CRFTagger])
def test_an_ablation_row_has_the_knowledge_that_it_reads(kind):
    words = sorted({word for words in TRAIN[0] for word in words})
    clusters, lists = {word: f"{len(word):04b}" for word in words}, {"a": words[:50], "b": words[50:90]}
    vectors = words, [[len(word), ord(word[0]), ord(word[-1])] for word in words]
    rows = {
        "clusters": {"clusters": clusters},
        "word-lists": {"word_lists": lists},
        "list:b": {"word_lists": {"b": lists["b"]}},
        "vectors": {"vectors": vectors},
        "shape": {},
    }
    tagger = kind(features=list(rows), clusters=clusters, word_lists=lists, vectors=vectors)
    expected = [kind(features="basic", refine=True)]
    expected += [kind(features=["basic", name], **rows[name]) for name in rows]
    expected += [kind(**tagger.get_params() | {"features": ["basic", *rows]})]
    found = [trial[1:] for trial in ablate(tagger, *TRAIN, dev=DEV, n_jobs=2).trials]
    assert sorted(found) == sorted((row.fit(*TRAIN).score(*DEV), row.n_weights_) for row in expected)


@pytest.mark.parametrize(("kind", "refine"), [(sl.PerceptronTagger, True), (sl.CRFTagger, False)])
def test_an_ablation_of_hand_made_features_trains_every_row_alike(kind, refine):
    data = [[[word] for word in words] for words in TRAIN[0] + TRAIN[0][:30]], TRAIN[1] + TRAIN[1][:30]
    basic = kind(features="basic", refine=refine).fit(*data)
    assert {trial[1:] for trial in ablate(kind(), *data, dev=data).trials} == {
        (basic.score(*data), basic.n_weights_)
    }


def test_learning_curves(tagger):
    [axes] = plot_learning_curves(tagger.history_, levels={"simple": 0.5}, title="$1 or $2").axes
    curves = {line.get_label(): list(line.get_ydata()) for line in axes.lines}
    assert curves["dev, averaged weights"] == [100 * r["dev_averaged"].accuracy for r in tagger.history_]
    assert curves["simple"] == [50, 50]
    assert len(axes.get_legend().get_texts()) == 4
    assert (axes.get_title(), axes.get_xlabel(), axes.get_ylabel()) == ("$1 or $2", "Pass", "Accuracy (%)")


@pytest.mark.filterwarnings("error")
def test_a_confusion_matrix_draws_any_labels_and_pools_the_rare(tmp_path):
    gold = ["$", "^", "名", r"$\bad{$", "\x1b"] * 2 + [f"t{i}" for i in range(495)]
    figure = plot_confusions(Evaluation([gold], [gold], [gold[::-1]]), tmp_path / "a.png")
    names = [text.get_text() for text in figure.axes[0].get_yticklabels()]
    assert len(names) == LABELS_SHOWN + 1
    assert {"$", "^", r"$\bad{$", r"\x1b", "(470 others)"} < set(names)
    assert sum(int(text.get_text()) for text in figure.axes[0].texts) == len(gold)


def test_codes_that_steer_a_terminal_are_spelled_out():
    assert without_controls("a\u202eb\u2066\x1b\tשלום\n") == "a\\u202eb\\u2066\\x1b\tשלום\n"


@pytest.mark.parametrize(
    ("labels", "gold"),
    [
        ((0, 1), ("0", "1")),
        (("0", "1"), (0, 1)),
        ((False, True), ("false", "True")),
        (("é", "b"), ("e\u0301", "b")),
    ],
)
def test_score_and_evaluate_match_labels_alike(labels, gold):
    tagger = sl.BaselineTagger().fit([["no", "yes"]], [list(labels)])
    classifier = sl.NaiveBayesClassifier().fit(["no", "yes"], labels)
    words, gold = ["no", "yes", "yes", "no"], [*gold, gold[1], gold[1]]
    assert tagger.score([words], [gold]) == evaluate(tagger, [words], [gold]).score == 0.75
    assert classifier.score(words, gold) == evaluate(classifier, words, gold).score == 0.75


def test_mistakes_are_listed_with_their_numbers():
    sentences = [[("a", 0.5), ("b", 1.5), ("c", 7)]]
    tagger = sl.PerceptronTagger().fit(sentences, [["X", "Y", "Y"]])
    assert "b 1.5" in evaluate(tagger, sentences, [["X", "X", "Y"]]).errors()
