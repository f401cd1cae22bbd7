"""Input columns that hold numbers."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyseqlab as sl
from pyseqlab.features._knowledge import parse_numbers
from pyseqlab.text._strings import Strings
from tests.commands import run
from tests.features.test_features import values_of

NUMBERS = np.random.RandomState(0).lognormal(0, 3, 600)
TAGS = [["high" if number > 2 else "low"] for number in NUMBERS]


def tokens(cells):
    return [[("word", cell)] for cell in cells]


def templates(cells):
    tagger = sl.PerceptronTagger(passes=1).fit(tokens(cells), [["A"]] * len(cells))
    return {name.partition("=")[0] for name in tagger.token_features(tokens(cells)[0])[0]}


@pytest.mark.parametrize("kind", [sl.PerceptronTagger, sl.CRFTagger])
@pytest.mark.parametrize("cell", [float, np.float32, str, lambda x: int(x * 1e6), lambda x: f"{-x / 1e9:E}"])
def test_a_threshold_is_learned_at_any_scale(tmp_path, kind, cell):
    sentences = tokens(map(cell, NUMBERS))
    kind().fit(sentences[:400], TAGS[:400]).save(tmp_path / "model")
    loaded = sl.load(tmp_path / "model")
    assert loaded.score(sentences[400:], TAGS[400:]) > 0.95
    assert loaded.predict(tokens([cell(1e12), cell(0.0)])) == [["high"], ["low"]]
    assert loaded.partial_fit(sentences[400:], TAGS[400:]).score(sentences, TAGS) > 0.95


def continental(text):
    return text.translate(str.maketrans(".,", ",."))


@pytest.mark.parametrize(
    "write",
    [
        "{:.2f}%".format,
        "${:,.2f}".format,
        "USD {:,.2f}".format,
        "{:.3f} кг".format,
        "{:09.2f}".format,
        "{:.2f} m2".format,
        "{:.2f} l/100km".format,
        "{:.3e} kg".format,
        "Rs.{:.2f}".format,
        lambda x: f"руб.{100 * x:.0f}",
        lambda x: f"{x:.3f} {'day' if 0.5 < x < 8 else 'days'}",
        lambda x: f"{x - 2:.3f}".replace("-", "−"),
        lambda x: continental(f"{x:.3f}"),
        lambda x: continental(f"{1000 * x:,.2f}\u00a0€"),
        lambda x: continental(f"{1e5 * x:,.0f}"),
    ],
)
def test_numbers_stay_numbers_however_they_are_written(tmp_path, write):
    sentences = tokens(map(write, NUMBERS))
    strays = tokens(["05", "_", "NA", "n/a", "-", "", "12%"])
    tagger = sl.PerceptronTagger().fit(sentences[:400] + strays, TAGS[:400] + [["low"]] * len(strays))
    tagger.save(tmp_path / "model")
    assert sl.load(tmp_path / "model").score(sentences[400:], TAGS[400:]) > 0.95


@pytest.mark.parametrize(
    ("notation", "values"),
    [
        (".,", {"1,234": 1234, "1.234": 1.234, "1,5": 1.5, "0,123": 0.123, "1234,567": 1234.567}),
        (",.", {"1,234": 1.234, "1.234": 1234, "1.5": 1.5, "1.234,5": 1234.5, ",5": 0.5, "1,5E+03": 1500}),
        (".,", {"1 234,5": 1234.5, "1\u202f234": 1234, "1'234.5": 1234.5, "12,34,567": 1234567, " 05 ": 5}),
        (".,", {"−5": -5, "-$5": -5, "€-5": -5, "(5)": -5, "5-": -5, "5,-": 5, "<.5": 0.5, "5 %": 5}),
        (".,", dict.fromkeys(["1-2", "1/2", "12:30", "1.2.3", "1 2", "5kg", "$", "1" * 400], np.nan)),
        (".,kg", {"5kg": 5, "-5 kg.": -5, "5": np.nan, "5 g": np.nan, "5k": np.nan, "kg5": np.nan}),
        (".,m2", {"81.34 m2": 81.34, "5m2": 5, "5 m3": np.nan, "5 m": np.nan, "5 mm2": np.nan}),
        (".,kg", {"3.686e+01 kg": 36.86, "1E3kg": 1000, "5 e kg": np.nan, "5 " + "k" * 400: np.nan}),
        (".,Rs", {"Rs.4087": 4087, "Rs. 40.5": 40.5, "Rs .5": 0.5, "-Rs.5": -5, "Rs5": np.nan}),
        (".,days", {"1 day": 1, "3 days": 3, "3 d": np.nan, "3 weeks": np.nan, "3 days 4": np.nan}),
        (".,inch", {"1 inch": 1, "3 inches": 3, "3 inchworms": np.nan}),
        (".,m", {"5 m": 5, "5 mm": np.nan, "5 mi": np.nan}),
        (",.R", {"-R$ 1.234,50": -1234.5, "R$5": 5}),
    ],
)
def test_the_value_of_a_cell(notation, values):
    np.testing.assert_allclose(parse_numbers(Strings(values), notation.encode()), [*values.values()])


def test_a_separator_that_could_mean_two_things_is_not_guessed_silently():
    with pytest.warns(UserWarning, match="column2: '1,234' is read as 1234, but could be 1.234"):
        templates(["950", "1,234", "12"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("other", "expected"), [("2,5", "0"), ("2.5", "1"), ("1,234,567", "1")])
def test_another_cell_settles_a_separator(other, expected):
    tagger = sl.PerceptronTagger(features=["bin2:column2"])
    tagger.fit(tokens(["950", "1,234", "12", other]), [["A"]] * 4)
    assert values_of(tagger, "bin2:column2", [("word", "1,234")]) == [expected]


def test_a_model_of_format_2_reads_only_the_numerals_that_it_did(tmp_path):
    old = sl.load(Path(__file__).parents[1] / "released/format-2/perceptron-numbers.model")
    old.save(tmp_path / "model")
    cells = [("word", cell) for cell in ("99", "99%", "99,5", " 99")]
    for tagger in old, sl.load(tmp_path / "model"):
        assert values_of(tagger, "bin2:column2", cells) == ["1", "", "", ""]


def test_an_extractor_keeps_its_templates_on_texts_that_are_mostly_numbers():
    texts = [f"pay {number},50" for number in range(10, 40)]
    extractor = sl.SpanExtractor().fit(texts, [[(4, 9, "SUM")]] * len(texts))
    read = {name.partition("=")[0] for name, _ in extractor.weights()}
    assert "shape[-1]+shape+shape[1]" in read
    assert not any(name.startswith("bin") for name in read)


def test_train_says_how_it_read_each_column(tmp_path):
    rows = [f"w\t{i},5 kg\t{i % 3}\tN{i % 2}\t{'AB'[i < 9]}\n\n" for i in range(20)] + ["w\tn/a\t0\tN0\tA\n"]
    (tmp_path / "data").write_text("".join(rows), "utf-8")
    result = run("train", tmp_path / "data", "--inputs", "1,2,3,4", "-o", tmp_path / "model")
    assert [line for line in result.messages.splitlines() if line.startswith("Input")] == [
        "Input 2 is read as numbers, from 0.5 ('0,5 kg') to 19.5 ('19,5 kg'); "
        "there is no number in 1 value: 'n/a'",
        "Input 3 is read as categories and as numbers, from 0 ('0') to 2 ('2')",
        "Input 4 is read as categories",
    ]


def test_bins_are_quantiles_and_other_cells_have_none():
    tagger = sl.PerceptronTagger(features=["bin4:column2"]).fit(tokens([*range(64), "_"]), [["A"]] * 65)
    cells = [-5, 15, "16", 31.2, np.int8(32), 48, np.inf, np.nan, "_", "many"]
    bins = values_of(tagger, "bin4:column2", [("word", cell) for cell in cells])
    assert bins == ["0", "0", "1", "1", "2", "3", "3", "", "", ""]


@pytest.mark.parametrize(
    ("cells", "categories", "bins"),
    [
        (list(NUMBERS), False, True),
        ([1, 2, 30, "NA"] * 5, True, True),
        ([*NUMBERS, "05", "_", "NA", "n/a", "-", "?", "#DIV/0!"], False, True),
        ([*NUMBERS[:60], "NN", "VB", "DT", "JJ"], True, True),
        ([f"{code:05}" for code in range(0, 99999, 499)], True, True),
        (["0110", "10", "111"] * 5, True, False),
        (["B1", "B2", "B12"] * 5, True, False),
        (["ARG-0", "ARG-1", "ARG-2"] * 5, True, False),
        (["1sg", "3sg", "1pl", "3pl"] * 5, True, False),
        ([f"2020-01-{day}" for day in range(10, 30)], True, False),
        (["1 day", "3 days"] * 5, True, True),
        ([f"{hour}h{hour + 10}" for hour in range(24)], True, False),
        (["1", "2", "NN", "VB", "DT"] * 5, True, False),
        ([7] * 5, True, False),
    ],
)
def test_a_column_is_read_as_categories_numbers_or_both(cells, categories, bins):
    found = templates(cells)
    assert ("column2" in found, "bin4:column2" in found) == (categories, bins)


def test_each_column_has_its_own_bins():
    rows = [("word", f"{number} m2", f"{-number} days") for number in range(1, 65)]
    tagger = sl.PerceptronTagger().fit([rows], [["A"] * len(rows)])
    ends = [rows[0], rows[-1]]
    assert values_of(tagger, "bin4:column2", ends) == ["0", "3"]
    assert values_of(tagger, "bin4:column3", ends) == ["3", "0"]


def test_equal_numbers_are_one_category():
    tagger = sl.PerceptronTagger().fit(tokens([0, 1] * 5), [["A"], ["B"]] * 5)
    cells = [1, 1.0, True, np.True_, np.float32(1), "1"]
    assert set(values_of(tagger, "column2", [("word", cell) for cell in cells])) == {"1"}


def test_bad_cells_and_templates_are_refused():
    with pytest.raises(TypeError, match="column 2 must be str or a number, not NoneType"):
        templates([1, None])
    with pytest.raises(TypeError, match="column 1 must be str, not int"):
        sl.PerceptronTagger().fit([[(1, 2)]], [["A"]])
    with pytest.raises(ValueError, match="does not hold numbers"):
        sl.PerceptronTagger(features=["bin4:column2"]).fit(tokens("ab"), [["A"], ["B"]])


@given(
    st.floats(-1e200, 1e200).filter(lambda x: not 0 < abs(x) < 1e-200).map(repr)
    | st.text("019.+-e", max_size=4)
)
def test_numerals_are_read_as_python_reads_them(text):
    try:
        expected = float(text)
    except ValueError:
        expected = np.nan
    np.testing.assert_allclose(parse_numbers(Strings([text]), b""), [expected], rtol=1e-14)
    if not np.isnan(expected):
        np.testing.assert_allclose(parse_numbers(Strings([text]), b".,"), [expected], rtol=1e-14)
