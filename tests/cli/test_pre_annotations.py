import json

import numpy as np
import pytest

import pyseqlab as sl
from pyseqlab import demo
from tests.commands import in_empty_folder, run, write  # noqa: F401
from tests.formats.test_exports import lines

TOOLS = ["label-studio", "doccano", "prodigy"]
TEXTS = ["😀 We met Kenji Mori in Osaka.", "Nothing.", "The train from Madrid was late.", "A good film."]
RECORDS = lines({"id": i, "text": text, "label": "old"} for i, text in enumerate(TEXTS))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for kind, data in ("extractor", demo.SPANS_TRAIN), ("classifier", demo.DOCUMENTS_TRAIN):
        assert run("train", data, "--model", kind, "-o", folder / kind).text
    return folder


def tasks(model, tool, *options, data=None):
    text = run("predict", model, data or write("in", RECORDS), "--to", tool, *options).text
    return json.loads(text) if tool == "label-studio" else list(map(json.loads, text.splitlines()))


def answers(model):
    found = sl.load(model).predict(TEXTS)
    return [row if isinstance(row, str) else [span[:3] for span in row] for row in found]


@pytest.mark.parametrize("kind", ["extractor", "classifier"])
def test_label_studio_accepts_them(models, kind):
    interface = pytest.importorskip("label_studio_sdk.label_interface")
    tag, item = ("Labels", "Label") if kind == "extractor" else ("Choices", "Choice")
    items = "".join(f'<{item} value="{label}"/>' for label in sl.load(models / kind).labels_)
    config = (
        f'<View><Text name="text" value="$text"/><{tag} name="label" toName="text">{items}</{tag}></View>'
    )
    studio = interface.LabelInterface(config)
    for task in tasks(models / kind, "label-studio"):
        assert studio.validate_task({"data": task["data"]})
        assert studio.validate_prediction(task["predictions"][0])
    assert not studio.validate_prediction(
        {"result": [{"from_name": "x", "to_name": "y", "type": "z", "value": {}}]}
    )


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(("kind", "read"), [("extractor", sl.read_spans), ("classifier", sl.read_documents)])
def test_they_are_gold_only_once_they_are_annotated(models, tool, kind, read):
    written = tasks(models / kind, tool)
    assert "left out: 4 texts" in run("evaluate", models / kind, write("a", json.dumps(written))).error
    for i, task in enumerate(written):
        if tool == "label-studio":
            task["annotations"] = task["predictions"]
        task |= {"answer": "accept"} if tool == "prodigy" else {"id": i}
    assert read(written, approved=tool == "doccano") == (TEXTS, answers(models / kind))


def test_in_doccano_a_change_marks_a_text_as_read(models):
    written = tasks(models / "extractor", "doccano")
    start, end, _ = written[0]["label"][0]
    assert TEXTS[0].encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le") == "Kenji Mori"
    written[1]["label"] = [[0, 7, "X"]]
    with pytest.warns(UserWarning, match="3 texts with a model's own answer.*--approved"):
        assert sl.read_spans(written) == (["Nothing."], [[(0, 7, "X")]])


def test_prodigy_s_spans_fit_its_tokens(models):
    for task in tasks(models / "extractor", "prodigy"):
        tokens = task["tokens"]
        assert "".join(token["text"] + " " * token["ws"] for token in tokens) == task["text"]
        for span in task["spans"]:
            assert (tokens[span["token_start"]]["start"], tokens[span["token_end"]]["end"]) == (
                span["start"],
                span["end"],
            )


def test_predict_s_own_answer_is_no_gold(models):
    answer = write("a", run("predict", models / "extractor", write("in", "\n".join(TEXTS))).text)
    assert "a model's own answers" in run("evaluate", models / "extractor", answer).error
    assert "4 texts" in run("train", answer, "--approved").messages


@pytest.mark.parametrize("kind", ["extractor", "classifier"])
def test_the_most_doubtful_come_first(models, kind):
    model = sl.load(models / kind)
    doubts = model.doubt(TEXTS) if kind == "extractor" else -model.predict_proba(TEXTS).max(axis=1)
    order = np.argsort(-doubts, kind="stable")[:2].tolist()
    assert [task["meta"]["id"] for task in tasks(models / kind, "doccano", "--most-doubtful", 2)] == order
    for i, text in enumerate(TEXTS):
        write(f"set/{i}.txt", text)
    for data in write("a.txt", "\n\n".join(TEXTS)), write("a.csv", "\n".join(["text", *TEXTS])), "set":
        found = tasks(models / kind, "label-studio", "--most-doubtful", 2, data=data)
        assert [task["data"]["text"] for task in found] == [TEXTS[i] for i in order]
    assert "--to" in run("predict", models / kind, "--most-doubtful", 2).error
