"""Pretrained vectors, from tiny tables whose right clusters are known."""

import gzip
import json
import os
import pickle
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest

import pyseqlab as sl
from pyseqlab.features import kmeans, knowledge
from pyseqlab.formats import huggingface
from pyseqlab.formats import vectors as vector_files
from tests.features.test_features import values_of

KINDS = "ABC"
WORDS = ["".join(letters) for letters in np.random.RandomState(0).choice(list("abcdefgh"), (180, 7))]
LABELS = [KINDS[i % 3] for i in range(len(WORDS))]
TABLE = (np.eye(3, 12)[np.arange(len(WORDS)) % 3] + np.random.RandomState(1).normal(0, 0.1, (180, 12))).round(
    3
)
SEEN = 150


def fit(vectors, kind=sl.PerceptronTagger, features="vectors"):
    sentences, tags = [[word] for word in WORDS[:SEEN]], [[label] for label in LABELS[:SEEN]]
    return kind(features=features, vectors=vectors).fit(sentences, tags)


def unseen_accuracy(tagger):
    return tagger.score([[word] for word in WORDS[SEEN:]], [[label] for label in LABELS[SEEN:]])


def lines(separator=" "):
    return [separator.join([word, *map(str, row)]) for word, row in zip(WORDS, TABLE, strict=True)]


@pytest.mark.parametrize("kind", [sl.PerceptronTagger, sl.CRFTagger])
def test_vectors_label_words_that_training_never_saw(kind):
    assert unseen_accuracy(fit((WORDS, TABLE), kind)) > 0.9
    assert unseen_accuracy(fit(None, kind, "default")) < 0.6


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", "\n".join(lines()).encode()),
        ("fasttext.vec", "".join(f"{line} \n" for line in ["180 12", *lines()]).encode()),
        ("windows.txt", "\r\n".join([*lines("\t"), "", ""]).encode("utf-8-sig")),
        ("glove.txt.gz", gzip.compress("\n".join(lines()).encode())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_gives_the_model_that_its_array_does(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert fit(tmp_path / name).weights() == fit((WORDS, TABLE)).weights()


def test_odd_words_in_a_file_and_only_its_first_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_files, "MAX_FILE_WORDS", 4)
    (tmp_path / "v").write_text("9 2\n12 1 2\n. . . 3 4\n\xa0 5 6\ne\u0301 7 8\nragged 1\n", encoding="utf-8")
    read = vector_files.read_vectors(str(tmp_path / "v"))
    assert [piece.decode() for piece in read.pieces] == ["12", ". . .", "\xa0", "é"]
    assert read.table.tolist() == [[1, 2], [3, 4], [5, 6], [7, 8]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a 1 2\nb 1\n", "line 2: expected a word and 2 numbers, but found 1"),
        ("a 1 2\nb 1 2 3\n", "line 2: expected a word and 2 numbers, but found 3"),
        ("a 1 2\nb 1 nan\n", "line 2: the vector holds NaN"),
        ("a 1 2\nb 1 1e99\n", "line 2: the vector holds NaN or an infinite"),
        ("just some words\n", "line 1: expected a word and its numbers"),
        ("a,1,2\n", "line 1: expected a word and its numbers, with spaces"),
        ("3 2\na 1 2\n", "cut short: it has 1 of 3"),
        ("\n", "no vectors"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, content, message):
    (tmp_path / "v").write_text(content)
    with pytest.raises(ValueError, match=message):
        fit(tmp_path / "v")


def test_a_word_that_word2vec_cut_inside_a_character_is_read(tmp_path):
    (tmp_path / "v").write_bytes(b"2 2\n" + ("語" * 40).encode()[:98] + " 1 2\nvoilà 3 4\n".encode())
    read = vector_files.read_vectors(str(tmp_path / "v"))
    assert [piece.decode() for piece in read.pieces] == ["語" * 32 + "\ufffd", "voilà"]


@pytest.mark.parametrize(
    "content",
    [
        "café 1 2\n".encode("latin-1"),
        "a 1 2\nb 3 4\n".encode("utf-16"),
        b"1 2\na " + np.array([1.1, 2.2], "<f4").tobytes(),
    ],
    ids=["latin-1", "utf-16", "binary"],
)
def test_a_file_that_is_not_utf8_is_refused_with_advice_that_applies(tmp_path, content):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(ValueError, match="not UTF-8 text: save the vectors"):
        fit(tmp_path / "v")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ((["a", "b"], [[1, 2], [3]]), "rows of one length"),
        ((["a", "b"], [[1, 2]]), "each of the 2 words"),
        ((["a", "b"], [[1, 2], [np.nan, 1]]), "'b' holds NaN"),
        (([1, 2], [[1], [2]]), "list of str"),
        (TABLE, "must be a path"),
        ("google-bert/bert-base-cased", "is written hf://NAME"),
    ],
)
def test_a_bad_source_is_refused(source, message):
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        fit(source)


def test_unread_vectors_are_refused():
    with pytest.raises(ValueError, match="no chosen feature reads the vectors"):
        fit((WORDS, TABLE), features="basic")


@pytest.mark.parametrize("table", [[[1.0]], np.zeros((3, 200)), np.ones((2, 200))])
def test_degenerate_tables_still_give_codes(table):
    assert values_of(fit((WORDS[: len(table)], table)), "code1", WORDS[:1]) == ["0"]


def test_a_whole_word_falls_back_on_its_lower_case():
    codes = values_of(fit((WORDS, TABLE)), "code1", [WORDS[0], WORDS[0].upper(), WORDS[0] + "s", ""])
    assert codes[0] == codes[1] != codes[2] == codes[3] == ""


def test_a_saved_model_needs_no_source_and_names_none(tmp_path):
    clone = pytest.importorskip("sklearn.base").clone
    source = tmp_path / "private-name.txt"
    source.write_text("\n".join(lines()))
    tagger = fit(source)
    tagger.save(tmp_path / "model")
    source.unlink()
    loaded = sl.load(tmp_path / "model")
    assert b"private-name" not in (tmp_path / "model").read_bytes()
    for copy in loaded, pickle.loads(pickle.dumps(loaded)), fit(clone(loaded).vectors):
        assert copy.weights() == tagger.weights()
        assert copy.token_features(WORDS) == tagger.token_features(WORDS)
    assert unseen_accuracy(loaded.partial_fit([WORDS[:1]], [LABELS[:1]])) > 0.9


def test_a_source_is_clustered_once_until_it_changes(tmp_path, monkeypatch):
    clone = pytest.importorskip("sklearn.base").clone
    calls, cluster = [], kmeans.cluster
    monkeypatch.setattr(kmeans, "cluster", lambda *args: calls.append(1) or cluster(*args))
    monkeypatch.setattr(knowledge, "_cache", {})
    (tmp_path / "v").write_text("\n".join(lines()))
    for source in tmp_path / "v", (WORDS, TABLE):
        for seed in range(2):
            clone(sl.PerceptronTagger(vectors=source, seed=seed)).fit([WORDS], [LABELS])
    assert len(calls) == 2
    (tmp_path / "v").write_text("\n".join(lines()[1:]))
    fit(tmp_path / "v"), fit((WORDS, -TABLE))
    assert len(calls) == 4


def test_clusters_do_not_depend_on_the_threads_or_kernels_of_blas():
    program = (
        "import hashlib, numpy as np; from pyseqlab.features.kmeans import cluster;"
        "table = np.random.RandomState(0).normal(size=(3000, 200));"
        "print(hashlib.sha256(cluster(table, [16, 300])).hexdigest())"
    )
    settings = {"OPENBLAS_NUM_THREADS": "1"}, {"OPENBLAS_NUM_THREADS": "2", "OPENBLAS_CORETYPE": "Nehalem"}
    first, second = (
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | setting)
        for setting in settings
    )
    assert first == second


def test_the_principal_axes_keep_what_tells_clusters_apart():
    random = np.random.RandomState(0)
    groups = np.arange(600) % 3
    codes = kmeans.cluster(random.normal(size=(3, 300))[groups] + random.normal(size=(600, 300)), [20])[:, 0]
    assert all(len(set(groups[codes == code])) == 1 for code in set(codes))


def write_model(folder, family):
    """A model that knows WORDS, and a few pieces besides."""
    tokenizers = pytest.importorskip("tokenizers")
    save_file = pytest.importorskip("safetensors.numpy").save_file
    start, rest, cafe = {
        "wordpiece": ("", "##", "cafe"),
        "bytes": ("Ġ", "", "cafÃ©"),
        "unigram": ("▁", "", "café"),
    }[family]
    pieces = [*(start + word for word in [*WORDS, cafe, "-"]), rest + "ing", "[UNK]", "[SEP]", "[CLS]"]
    rows = {piece: row for row, piece in enumerate(pieces)}
    if family == "wordpiece":
        tokenizer = tokenizers.BertWordPieceTokenizer(rows, lowercase=True)
    elif family == "bytes":
        tokenizer = tokenizers.ByteLevelBPETokenizer(rows, [])
    else:
        tokenizer = tokenizers.SentencePieceUnigramTokenizer([(piece, -1.0) for piece in pieces])
    tokenizer.save(str(folder / "tokenizer.json"))
    table = np.vstack([TABLE, TABLE[:6]]).astype(np.float32)
    weights = {"encoder.dense.weight": -table, "model.embed_tokens.weight": table}
    save_file(weights, folder / "model.safetensors")
    return pieces, table


@pytest.mark.parametrize("family", ["wordpiece", "bytes", "unigram"])
def test_each_family_of_subwords(tmp_path, family):
    write_model(tmp_path, family)
    fit(tmp_path, features=["vectors", "lastcode1"]).save(tmp_path / "tagger")
    tagger = sl.load(tmp_path / "tagger")
    assert unseen_accuracy(tagger) > 0.9
    words = ["café", WORDS[-1] + "ing", "名", "", "\ud800"]
    assert values_of(tagger, "pieces", words) == ["1", "2", "0", "0", "0"]
    assert values_of(tagger, "code1", words[:2]) == values_of(tagger, "code1", [WORDS[0], WORDS[-1]])
    assert values_of(tagger, "lastcode1", words[1:2]) == values_of(tagger, "code1", [WORDS[2]])
    assert values_of(tagger, "lowerlastcode3", [words[1].upper()]) == values_of(tagger, "code3", [WORDS[2]])


def test_wordpiece_counts_are_the_tokenizer_s(tmp_path):
    write_model(tmp_path, "wordpiece")
    peer = pytest.importorskip("tokenizers").Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    words = ["CAFÉ", f"{WORDS[0]}-{WORDS[1].title()}ING", "--cafeinging"]
    counts = [str(len(peer.encode(word, add_special_tokens=False))) for word in words]
    assert values_of(fit(tmp_path), "pieces", words) == counts == ["1", "4", "5"]


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(
    ("settings", "counts"),
    [
        ({}, [1, 1, 2]),
        ({"strip_accents": False}, [2, 2, 2]),
        ({"do_lower_case": False}, [2, 3, 2]),
        ({"do_lower_case": False, "strip_accents": True}, [1, 3, 2]),
        ({"tokenize_chinese_chars": False}, [1, 1, 1]),
    ],
)
def test_the_settings_of_a_bert_tokenizer(tmp_path, whole, settings, counts):
    pieces = [
        *write_model(tmp_path, "wordpiece")[0][9:],
        "caf",
        "##é",
        "C",
        "##af",
        "##e",
        "名",
        "前",
        "名前",
    ]
    (tmp_path / "vocab.txt").write_text("\n".join(pieces), encoding="utf-8")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    (tmp_path / "tokenizer.json").unlink()
    if whole:
        tokenizer = pytest.importorskip("tokenizers").BertWordPieceTokenizer(str(tmp_path / "vocab.txt"))
        tokenizer.save(str(tmp_path / "tokenizer.json"))
    assert values_of(fit(tmp_path), "pieces", ["café", "Café", "名前"]) == list(map(str, counts))


def test_the_pieces_of_model2vec_share_rows_and_have_factors(tmp_path):
    write_model(tmp_path, "unigram")
    save_file = pytest.importorskip("safetensors.numpy").save_file
    rows, mapping = TABLE[:30].astype(np.float16), np.arange(186)[::-1] % 30
    factors = np.linspace(0.5, 2, 186)
    save_file({"embeddings": rows, "mapping": mapping, "weights": factors}, tmp_path / "model.safetensors")
    read = huggingface.read_model(str(tmp_path))
    for i, word in enumerate(WORDS):
        assert read.table[read.pieces.index(f" {word}".encode())] == pytest.approx(
            rows[mapping[i]] * factors[i], 1e-3
        )
    assert unseen_accuracy(fit(tmp_path)) > 0.9
    for faulty in {"mapping": mapping + 1}, {"mapping": mapping - 1}, {"weights": factors}:
        save_file({"embeddings": rows, **faulty}, tmp_path / "model.safetensors")
        with pytest.raises(ValueError, match="does not fit embeddings"):
            fit(tmp_path)


def test_a_model_in_shards_of_bfloat16_with_a_plain_vocabulary(tmp_path):
    pieces, table = write_model(tmp_path, "wordpiece")
    (tmp_path / "tokenizer.json").unlink(), (tmp_path / "model.safetensors").unlink()
    (tmp_path / "vocab.txt").write_text("\n".join(pieces))
    halves = (table.view(np.uint32) >> 16).astype("<u2").tobytes()
    tensor = {"dtype": "BF16", "shape": table.shape, "data_offsets": [0, len(halves)]}
    header = json.dumps({"wte.weight": tensor}).encode()
    (tmp_path / "2.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + halves)
    index = {"weight_map": {"head.weight": "1.safetensors", "wte.weight": "2.safetensors"}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    assert unseen_accuracy(fit(tmp_path)) > 0.9


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("tokenizer.json", None, "cannot find tokenizer.json"),
        ("tokenizer.json", "{", "cannot read tokenizer.json"),
        ("model.safetensors", None, "cannot find model.safetensors"),
        ("model.safetensors", "a pointer to a large file", "weights are damaged"),
    ],
)
def test_a_broken_model_is_refused(tmp_path, file, content, message):
    write_model(tmp_path, "bytes")
    (tmp_path / file).write_text(content) if content else (tmp_path / file).unlink()
    with pytest.raises((ValueError, OSError), match=message):
        fit(tmp_path)


def test_a_name_is_fetched_from_the_hub(tmp_path, monkeypatch):
    hub = pytest.importorskip("huggingface_hub")
    write_model(tmp_path, "unigram")

    def download(name, file, revision):
        if (name, revision) != ("some/model", "v2"):
            raise hub.errors.LocalEntryNotFoundError("no")
        return str(tmp_path / file)

    monkeypatch.setattr(hub, "hf_hub_download", download)
    assert unseen_accuracy(fit("hf://some/model@v2")) > 0.9
    with pytest.raises(OSError, match=r"hf://some/other: cannot find .* check the model's name"):
        fit("hf://some/other")


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("some/model", "GatedRepoError", "is gated"),
        ("some/model", "RepositoryNotFoundError", "no such model"),
        ("some/model@v9", "RevisionNotFoundError", "no revision 'v9'"),
        ("some/model", "HfHubHTTPError", "refused: 401 Client Error. Invalid token"),
        ("models/some/model", "HfHubHTTPError", "not a model's name"),
    ],
)
def test_the_hub_s_refusal_is_explained(monkeypatch, name, error, message):
    hub = pytest.importorskip("huggingface_hub")

    def download(name, file, revision):
        hub.utils.validate_repo_id(name)
        raise getattr(hub.errors, error)("401 Client Error.\n\nInvalid token", response=Mock(headers={}))

    monkeypatch.setattr(hub, "hf_hub_download", download)
    with pytest.raises(OSError, match=message):
        fit(f"hf://{name}")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(ImportError, match=r"pip install 'pyseqlab\[vectors\]'"):
        fit(tmp_path)
