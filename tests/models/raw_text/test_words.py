import pickle
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyseqlab as sl
from pyseqlab.models.raw_text.alignment import align

# Each sentence's text, and its words with | between them.
CORPUS = [
    ("We don't know, Mr. Li.", "We|do|n't|know|,|Mr.|Li|."),
    ("I cannot go zum Haus!", "I|can|not|go|zu|dem|Haus|!"),
    ("Im Haus it costs 10 000 euros.", "In|dem|Haus|it|costs|10 000|euros|."),
    ("It's an e-mail (to Li).", "It|'s|an|e-mail|(|to|Li|)|."),
    ("Dámelo zum café.", "Dá|me|lo|zu|dem|café|."),
]
CHINESE = [("我们喜欢北京。", "我们|喜欢|北京|。"), ("他们在上海工作。", "他们|在|上海|工作|。")]


def fitted(corpus, *, learned, kind=sl.BaselineTagger):
    texts, sentences = [text for text, _ in corpus] * 9, [words.split("|") for _, words in corpus] * 9
    tags = [["WORD" if word[-1].isalnum() else "SIGN" for word in words] for words in sentences]
    return kind().fit(iter(sentences), tags, texts=iter(texts) if learned else None)


def split(tagger, text, **options):
    return ["|".join(word.text for word in row) for row in tagger.predict_text(text, **options)]


@pytest.fixture(scope="module")
def learned():
    return fitted(CORPUS, learned=True, kind=sl.PerceptronTagger)


@pytest.fixture(scope="module")
def ruled():
    return fitted(CORPUS, learned=False)


def test_a_segmenter_splits_as_its_corpus_does(learned):
    assert split(learned, " ".join(text for text, _ in CORPUS[::-1])) == [words for _, words in CORPUS[::-1]]
    [words] = learned.predict_text("I cannot go zum Haus!")
    assert [word[:2] for word in words[1:6]] == [(2, 5), (5, 8), (9, 11), (12, 15), (12, 15)]
    assert [word.label for word in words] == learned.predict_one([word.text for word in words])


def test_marks_stay_with_their_letters(learned):
    text, words = (unicodedata.normalize("NFD", string) for string in CORPUS[-1])
    assert split(learned, text) == [words]


@pytest.mark.parametrize("is_learned", [True, False])
def test_a_script_without_spaces(is_learned):
    tagger = fitted(CHINESE, learned=is_learned)
    assert split(tagger, "他们喜欢上海。我们在北京工作。") == ["他们|喜欢|上海|。", "我们|在|北京|工作|。"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mr. Wu didn't pay $3.50, I’m told.", ["Mr.|Wu|did|n't|pay|$|3.50|,|I’m|told|."]),
        (
            "Wu’s e-mail is w.u@x.org. See (https://x.org/a?b=1).",
            ["Wu|’s|e-mail|is|w.u@x.org|.", "See|(|https://x.org/a?b=1|)|."],
        ),
        ('"Go!" he said. Well... no... Yes?!', ['"|Go|!|"|he|said|.', "Well|...|no|...", "Yes|?!"]),
        ("The U.S. and J. Doe", ["The|U.S.|and|J|.|Doe"]),
        ("राम घर गया। 학교에 갔다.", ["राम|घर|गया|।", "학교에|갔다|."]),
    ],
)
def test_rules_follow_the_vocabulary(ruled, text, expected):
    assert split(ruled, text) == expected


def test_hyphens_are_kept_where_the_vocabulary_keeps_them():
    words = [f"w{'x' * n}" for n in range(200)]
    for more, expected in (["e-mail"], "well|-|known"), (["a-b", "c-d", "e-f"], "well-known"):
        tagger = sl.BaselineTagger().fit([words + more], [["X"] * len(words + more)])
        assert split(tagger, "well-known") == [expected]


def test_a_long_wrapped_paragraph_is_not_cut_in_mid_sentence(ruled):
    sentences = split(ruled, "Cats nap in\nthe sun all day long. " * 1000, wrapped=True)
    assert sentences == ["Cats|nap|in|the|sun|all|day|long|."] * 1000


@pytest.mark.parametrize("name", ["learned", "ruled"])
def test_lines(request, name):
    tagger, text = request.getfixturevalue(name), "We don't\r\nknow, Mr. Li.\r\n \r\nIt's an\n"
    lines = [row for line in text.splitlines() for row in split(tagger, line)]
    assert split(tagger, text) == lines
    assert split(tagger, text, wrapped=True) == ["We|do|n't|know|,|Mr.|Li|.", "It|'s|an"]
    assert tagger.predict_text("") == tagger.predict_text(" \n") == []
    assert max(len(word.text) for word in tagger.predict_text("x" * 200_000 + " a")[0]) >= 100_000


@pytest.mark.parametrize("name", ["learned", "ruled"])
def test_a_byte_order_mark_is_no_word(request, name):
    tagger = request.getfixturevalue(name)
    assert split(tagger, "\ufeffWe know.\n\ufeffIt's") == ["We|know|.", "It|'s"]
    assert tagger.predict_text("\ufeffWe")[0][0][:2] == (1, 3)


@pytest.mark.parametrize("name", ["learned", "ruled"])
def test_words_cover_any_text(request, name):
    tagger = request.getfixturevalue(name)
    known = st.sampled_from(
        ["zum", "cannot", "10 000", "n't", " ", ".", "\n", "\ufeff", "www.", "@", "\u0301"]
    )

    @settings(max_examples=200, deadline=None, derandomize=True)
    @given(st.lists(st.text(st.characters(), max_size=4) | known).map("".join), st.booleans())
    def check(text, wrapped):
        words = [word for row in tagger.predict_text(text, wrapped=wrapped) for word in row]
        text = text.replace("\ufeff", " ")
        places = [word[:2] for word in words]
        assert places == sorted(places)
        for word in words:
            assert word.text == text[word.start : word.end].strip() or places.count(word[:2]) > 1
        covered = "".join(text[start:end] for start, end in dict.fromkeys(places))
        assert "".join(covered.split()) == "".join(text.split())

    check()


def test_the_segmenter_is_kept_until_the_next_fit(tmp_path):
    tagger, (text, words) = fitted(CORPUS, learned=True, kind=sl.PerceptronTagger), CORPUS[1]
    tagger.partial_fit([["new"]], [["WORD"]]).save(tmp_path / "model")
    for twin in tagger, sl.load(tmp_path / "model"), pickle.loads(pickle.dumps(tagger)):
        assert split(twin, text) == [words]
    assert split(tagger.fit([["new"]], [["WORD"]]), text) == ["I|cannot|go|zum|Haus|!"]


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[2].glob("released/format-1/*.model")), ids=lambda p: p.stem
)
def test_released_taggers_of_words_read_text(path):
    model = sl.load(path)
    if getattr(model, "token_kind_", None) == "words":
        [words] = model.predict_text("The dog barks, twice.")
        assert [word.label for word in words] == model.predict_one(["The", "dog", "barks", ",", "twice", "."])
    else:
        with pytest.raises((ValueError, AttributeError), match=r"raw text|predict_text"):
            model.predict_text("a")


def test_span_labels_give_entities(ruled):
    tagger = sl.PerceptronTagger().fit(
        [["Ada", "Byron", "met", "Li", "."]], [["B-P", "I-P", "O", "B-P", "O"]]
    )
    assert tagger.predict_entities("Ada  Byron met Li.") == [
        (0, 10, "P", "Ada  Byron", None),
        (15, 17, "P", "Li", None),
    ]
    assert tagger.predict_entities("") == []
    with pytest.raises(ValueError, match="do not mark spans"):
        ruled.predict_entities("a")


@pytest.mark.parametrize(
    ("text", "words", "tokens"),
    [
        ("zum Haus", "zu|dem|Haus", "zum|Haus"),
        ("Va au lecteur du livre", "Va|à|le|lecteur|de|le|livre", "Va|au|lecteur|du|livre"),
        ("al lado del", "a|el|lado|de|el", "al|lado|del"),
        ("d'aujourd'hui", "d'|aujourd'hui", "d'|aujourd'hui"),
        ("dell'anno", "di|l'|anno", "dell'|anno"),
        ("geht zum im Haus", "geht|zu|dem|in|dem|Haus", "geht|zum|im|Haus"),
        ('("a")', "-LRB-|``|a|''|-RRB-", '(|"|a|"|)'),
        ("some other text here", "a|b|c", None),
    ],
)
def test_words_are_found_in_their_text(text, words, tokens):
    found = align(words.split("|"), text)
    assert (found and "|".join(text[start:end] for start, end, _ in found)) == tokens


def test_texts_that_do_not_fit_are_named():
    sentences, tags = [["a", "b", "c"], ["d"], ["e"]], [["X"] * 3, ["X"], ["X"]]
    with pytest.warns(UserWarning, match="first in sentence 0"):
        sl.BaselineTagger().fit(sentences, tags, texts=["some other text here", "d", "e"])
    with pytest.raises(ValueError, match="in the same order"):
        sl.BaselineTagger().fit(sentences, tags, texts=["d", "e", "a b c"])
    with pytest.raises(ValueError, match="3 sentences but 1 texts"):
        sl.BaselineTagger().fit(sentences, tags, texts=["a b c"])
    with pytest.raises(TypeError, match="words"):
        sl.PerceptronTagger().fit([[("a", "b")]], [["X"]], texts=["a"])


def test_one_sentence_is_enough_to_learn_from():
    words = CORPUS[1][1].split("|")
    tagger = sl.BaselineTagger().fit([words], [["X"] * len(words)], texts=[CORPUS[1][0]])
    assert split(tagger, CORPUS[1][0]) == [CORPUS[1][1]]


def split_as(texts, sentences):
    tagger = sl.BaselineTagger().fit(sentences, [["X"] * len(words) for words in sentences], texts=texts)
    return lambda text: [[word.text for word in row] for row in tagger.predict_text(text)]


def test_a_word_is_cut_or_joined_among_plain_ones():
    words = ["We", "can", "not", "go", "to", "new york", "for", "a", "new", "hat", "."]
    split = split_as(["We cannot go to new york for a new hat."] * 16, [words] * 16)
    assert split("We cannot go to new york for a new hat. " * 2) == [words] * 2


def test_sentences_end_among_plain_words_if_the_corpus_has_no_capitals_or_stops():
    texts = ["so we went home", "well that was it", "so that was home"] * 16
    split = split_as(texts, [text.split() for text in texts])
    assert split("so we went home well that was it") == [text.split() for text in texts[:2]]


def test_a_long_text_without_stops_keeps_all_its_words():
    split = split_as(["We go to bed."] * 16, [["We", "go", "to", "bed", "."]] * 16)
    assert [word for row in split("go to " * 3000) for word in row] == ["go", "to"] * 3000


NAMES = ["Gibson", "Okafor", "Meyer", "Sato", "Lind", "Rossi"]


@pytest.mark.parametrize("kind", [sl.BaselineTagger, sl.HMMTagger, sl.PerceptronTagger, sl.CRFTagger])
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("{0},|J.|({1}).|On|{0}.|Oslo:|{0};|{1}-9.", ["Wu,|K.|(1999).|On|Bees.|Rome:|Hill;|3-45."]),
        ("{0}|,|J.|(|{1}|)|On|{0}.|Dr.|{0}", ["Wu|,|K.|(|1999|)|.|On|Bees.|Rome|:|Hill|;|3|-|45."]),
        ("{0}|,|J|.|(|{1}|)|.|On|{0}|.", ["Wu|,|K|.|(|1999|)|.|On|Bees|.|Rome|:|Hill|;|3|-|45|."]),
        ("{0}|,|on|{1}|.", ["Wu|,|K|.|(|1999|)|.", "On|Bees|.", "Rome|:|Hill|;|3|-|45|."]),
    ],
)
def test_rules_split_only_as_the_training_data_does(kind, pattern, expected, tmp_path):
    sentences = [pattern.format(name, 2000 + i).split("|") for i, name in enumerate(NAMES)]
    tagger = kind().fit(sentences, [["X"] * len(words) for words in sentences])
    tagger.save(tmp_path / "model")
    for twin in tagger, sl.load(tmp_path / "model"):
        assert split(twin, "Wu, K. (1999). On Bees. Rome: Hill; 3-45.") == expected


def test_a_stop_that_stays_on_its_word_may_still_end_a_sentence():
    split = split_as(None, [["We", "met", f"{name}."] for name in NAMES])
    assert split("We met Mr. Larsen. He left.") == [["We", "met", "Mr.", "Larsen."], ["He", "left."]]


def test_a_segmenter_follows_the_rules_where_it_has_learned_nothing(learned, ruled):
    text = 'Write to w.u@x.org; pay $3.50... "Fine," said Wu. Do it [now].'
    assert split(learned, text) == split(ruled, text)


def test_abbreviations_show_no_habit_of_keeping_signs():
    split = split_as(None, [["Mr.", "Smith", "met", "Dr.", "Li"], ["Mrs.", "Jones", "left", "the", "U.S."]])
    assert split("Mr. Li met Ada. Jones, too.") == [
        ["Mr.", "Li", "met", "Ada", "."],
        ["Jones", ",", "too", "."],
    ]


def test_a_segmenter_of_addresses_looks_for_no_end_inside_a_line():
    texts = [f"{number} {name} Street. {name}ville, Apt. {number}" for number, name in enumerate(NAMES * 3)]
    split = split_as(texts, [text.split() for text in texts])
    assert split(f"{texts[0]} {texts[1]}") == [f"{texts[0]} {texts[1]}".split()]


def test_a_segmenter_learns_from_texts_with_byte_order_marks():
    tagger = sl.BaselineTagger().fit([["We", "know", "."]], [["A", "B", "C"]], texts=["We\ufeff know.\ufeff"])
    assert split(tagger, "We know.") == ["We|know|."]
