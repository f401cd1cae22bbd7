import gzip
from collections import Counter

import pytest

import pyseqlab as sl
from benchmarks.corpora import data_path

CLEAN = ["Fine, really", "So dull"], ["pos", "neg"]
TSV = "pos\tFine, really\nneg\tSo dull\n"
CSV = 'text,label\n"Fine, really",pos\nSo dull,neg\n'
FASTTEXT = "__label__pos Fine, really\nSo dull __label__neg\n"
JSONL = '{"id": 1, "text": "Fine, really", "label": "pos"}\n{"label": "neg", "text": "So dull"}\n'


@pytest.fixture
def read(tmp_path):
    def read_content(content, name="documents", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return sl.read_documents(path, **options)

    return read_content


@pytest.mark.parametrize("text", [TSV, CSV, JSONL, FASTTEXT])
def test_ways_of_saving_a_file(read, text):
    assert read(text) == CLEAN
    assert read("\ufeff" + text.replace("\n", "\r\n\r\n")) == CLEAN
    assert read(gzip.compress(text.rstrip().encode()), "A.GZ") == CLEAN
    assert read(text.encode("utf-16"), encoding="utf-16") == CLEAN


@pytest.mark.parametrize(
    ("text", "name", "options"),
    [
        ("label\ttext\n" + TSV, "a.tsv", {}),
        (FASTTEXT.replace("pos ", "pos\xa0"), "a.txt", {}),
        ("idx\tsentence\tlabel\n0\tFine, really\tpos\n1\tSo dull\t neg \n", "a.tsv", {}),
        ("Fine, really\tpos\nSo dull\tneg\n", "a.tsv", {"column": 2}),
        ('"pos"\t"Fine, really"\n"neg"\t"So dull"\n', "a.tsv", {}),
        ("Review;Sentiment;\nFine, really;pos;\nSo dull;neg;\n;;\n", "a.CSV", {}),
        ('v1,v2,,\npos,Fine," really",\nneg,So dull,,\n', "a.csv", {"column": "v1", "inputs": ["v2"]}),
        ('pos,"Fine, really"\nneg,So dull\n', "a.csv", {}),
        ('n,x,y\n1,"Fine, really",pos\n2,So dull,neg\n', "a.csv", {"column": "y", "inputs": ["x"]}),
        (JSONL.replace("text", "x").replace("label", "y"), "a.jsonl", {"column": "y", "inputs": ["x"]}),
    ],
)
def test_layouts(read, text, name, options):
    assert read(text, name, **options) == CLEAN


@pytest.mark.parametrize(
    "text", ["a\tb c", "a\x85b\u2028c\rd", '"Open quote', "", "long " * 100_000], ids=len
)
def test_a_text_is_one_document_whatever_it_holds(read, text):
    assert read(f"pos\t{text}\nneg\tSo dull\n") == ([text, "So dull"], ["pos", "neg"])
    quoted = text.replace('"', '""')
    assert read(f'label,text\npos,"{quoted}\n"\nneg,So dull\n')[0] == [text + "\n", "So dull"]


def test_a_quoted_text_may_span_lines_between_tabs(read):
    assert read('pos\t"Fine,\nreally"\nneg\tSo dull\n')[0] == ["Fine,\nreally", "So dull"]
    assert read('pos\t"Fine\nneg\tdull"\n')[0] == ['"Fine', 'dull"']


def test_quotes_that_a_spreadsheet_added_are_removed(read):
    assert read('pos\t"So ""good"""\nneg\tdull\n')[0] == ['So "good"', "dull"]
    assert read('pos\t"So good"\nneg\t"dull"\n')[0] == ['"So good"', '"dull"']


def test_several_inputs_are_joined_and_numbers_become_labels(read):
    assert read('{"a": "x", "b": "y", "label": 0}', inputs=["a", "b"]) == (["x\ny"], ["0"])


def test_a_class_may_share_a_name_with_a_column(read):
    assert read("review\tgood\nnews\tbad\nreview\tfine\n")[1] == ["review", "news", "review"]


def test_a_folder_for_each_class(tmp_path):
    files = {
        "pos/1.txt": "\ufeffFine",
        "neg/1.txt": "So\ndull",
        "neg/.DS_Store": "",
        "unsup/1.txt": "",
        "urls": "",
    }
    for name, text in files.items():
        path = tmp_path / "train" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    assert sl.read_documents(tmp_path / "train") == (["So\ndull", "Fine"], ["neg", "pos"])
    with pytest.raises(ValueError, match="name the folder that holds the classes"):
        sl.read_documents(tmp_path)
    with pytest.raises(ValueError, match=r"1\.txt, line 1: the tab .* is missing"):
        sl.read_documents(tmp_path / "train" / "pos")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TSV + "no label here\n", "documents, line 3: the tab .* is missing"),
        (TSV + "\ttext\n", "line 3: the label is missing"),
        ("Reviews\nlabel\ttext\n" + TSV, "line 1: .*before the header"),
        ("Reviews\t\n" + TSV * 2, "line 1: .*delete a title"),
        ("Klasse\tInhalt\n" + TSV * 5, "line 1: 'Klasse' looks more like a heading"),
        ("Fine, really\tpos\nSo dull\tneg\nGood fun\tpos\n", "may not be the label.*--column"),
        ("".join(f"{i}\tFine\n" for i in range(50)), "may not be the label"),
        ("".join(f"{i}\tpos\tFine\n" for i in range(50)), "may not be the label"),
        ("id\tlabel\n1\tpos\n", "where the text is"),
        (CSV + '"a\nb",pos\nFine, really,pos\n', "line 6: there are 3 cells"),
        (CSV + '"never closed,pos\n', "line 4: a quote is never closed"),
        ("text\tx\ty\nSo very dull\t1\t2\n", "could be the label.*--column"),
        (FASTTEXT + "__label__pos __label__neg So so\n", "line 3: there are 2 labels"),
        (FASTTEXT + "So so\n", "line 3: the label is missing"),
        ("text,label,body\n,pos,Fine\n,neg,Dull\n", r"column 1 \(text\) is empty in every row.*--inputs"),
        (JSONL + "[1]\n", "line 3: this is not a JSON object"),
        (JSONL + '{"text": "a", "label": null}\n', "line 3: the label is missing"),
        (JSONL + '{"label": "a"}\n', "line 3: 'text' is missing"),
        ("pos\tcafé\n".encode("latin-1"), "line 1: .*--encoding"),
    ],
    ids=lambda value: value[:40],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(("split", "with_tabs", "distinct"), [("train", 12, 24904), ("test", 15, 24801)])
def test_imdb_has_its_published_counts(split, with_tabs, distinct):
    texts, labels = sl.read_documents(data_path(f"sentiment/imdb-{split}.tsv.gz"))
    assert Counter(labels) == {"pos": 12500, "neg": 12500}
    assert (sum("\t" in text for text in texts), len(set(texts))) == (with_tabs, distinct)
