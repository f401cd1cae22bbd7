import gzip
from itertools import chain

import pytest

import pyseqlab as sl
from benchmarks.corpora import data_path
from pyseqlab.formats import registry, text_input
from pyseqlab.formats.clusters import read_clusters, read_word_list
from pyseqlab.limits import MAX_TOKEN_LENGTH

CLEAN = [["The", "café", "shut"], ["Cats", "nap"]], [["DET", "NOUN", "VERB"], ["NOUN", "VERB"]]
COLUMNS = "The\tDET\ncafé\tNOUN\nshut\tVERB\n\nCats\tNOUN\nnap\tVERB\n\n"
SLASHED = "The/DET café/NOUN shut/VERB\nCats/NOUN nap/VERB\n"
CSV = "sentence,word,tag\n1,The,DET\n1,café,NOUN\n1,shut,VERB\n2,Cats,NOUN\n2,nap,VERB\n"
CONLLU = """\
# text = don't _
1-2\tdon't\t_\t_\t_\t_\t_\t_\t_\t_
1\tdo\tdo\tAUX\tVBP\tMood=Ind|Tense=Pres\t0\troot\t_\t_
2\tn't\tnot\tPART\tRB\t_\t1\tadvmod\t_\t_
2.1\tgo\tgo\tVERB\tVB\t_\t_\t_\t1:conj\t_
3\t_\t_\tSYM\tNFP\t_\t1\tpunct\t_\tSpaceAfter=No

"""

OTHER_FORMATS = {
    "underscores": SLASHED.replace("/", "_"),
    "bars": SLASHED.replace("/", "|"),
    "JSON Lines": '{"id": "0", "tokens": ["The", "caf\\u00e9", "shut"], '
    '"pos_tags": ["DET", "NOUN", "VERB"]}\n'
    '{"id": "1", "tokens": ["Cats", "nap"], "pos_tags": ["NOUN", "VERB"]}\n',
    "Python's lists": "tokens,tags\n\"['The', 'café', 'shut']\",\"['DET', 'NOUN', 'VERB']\"\n"
    "\"['Cats', 'nap']\",\"['NOUN', 'VERB']\"\n",
    "NumPy's lists": "id,tokens,ner_tags\n0,\"['The' 'café'\n 'shut']\",['DET' 'NOUN' 'VERB']\n"
    "1,['Cats' 'nap'],['NOUN' 'VERB']\n",
    "a sentence in each row": "text,labels\nThe café shut,DET NOUN VERB\nCats nap,NOUN VERB\n",
    "tags parted by commas": 'sentence,word_labels\nThe café shut,"DET,NOUN,VERB"\nCats nap,"NOUN,VERB"\n',
    "a sentence and a tab": "The café shut\tDET NOUN VERB\nCats nap\tNOUN VERB\n",
    "GermEval's comments": "#\tsite\t[2031]\n1\tThe\tDET\n2\tcafé\tNOUN\n3\tshut\tVERB\n\n"
    "#\tsite\t[2032]\n1\tCats\tNOUN\n2\tnap\tVERB\n",
    "MultiCoNER's comments": "# id 0a\nThe _ DET\ncafé _ NOUN\nshut _ VERB\n\n"
    "# id 0b\tdomain=en\nCats _ NOUN\nnap _ VERB\n",
    "CoNLL-U Plus without ids": "# global.columns = UPOS FORM\n# a note\nDET\tThe\nNOUN\tcafé\nVERB\tshut\n\n"
    "NOUN\tCats\nVERB\tnap\n",
    "CoNLL-U Plus with ids last": "# global.columns = FORM X:Y ID\nThe\tDET\t1\ncafé\tNOUN\t2\n"
    "shut\tVERB\t3\n\n"
    "Catsnap\t_\t1-2\nCats\tNOUN\t1\nnap\tVERB\t2\n",
    "a note that spans lines": 'sentence,word,tag,note\n1,The,DET,"a\n\nb"\n1,café,NOUN,\n1,shut,VERB,\n'
    "2,Cats,NOUN,\n2,nap,VERB,\n",
    "the same with tabs": 'word\tnote\ttag\nThe\t"a\nb"\tDET\ncafé\t\tNOUN\nshut\t\tVERB\n\n'
    "Cats\t\tNOUN\nnap\t\tVERB\n",
    "names in German": CSV.replace("sentence,word,tag", "Satz,Wort,Art"),
}


@pytest.fixture
def read(tmp_path):
    def read_content(content, name="corpus.txt", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return sl.read_tagged(path, **options)

    return read_content


SAVED_FORMS = {
    "as it is": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no final newline": lambda text: text.rstrip("\n"),
    "blank lines around": lambda text: f"\n \n{text}\n\t\n",
    "spaces at line ends": lambda text: text.replace("\n", "  \n"),
    "gzipped": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("save", SAVED_FORMS.values(), ids=SAVED_FORMS)
@pytest.mark.parametrize("text", [COLUMNS, COLUMNS.replace("\t", " "), SLASHED, CSV, *OTHER_FORMATS.values()])
def test_ways_of_saving_a_file(read, text, save):
    assert read(save(text), "mūsų 名 Corpus.TXT") == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        COLUMNS.replace("\n\n", "\n\t\n"),
        COLUMNS.replace("\n\n", "\n\n  \n\n"),
        COLUMNS.replace("\t", "\t ").replace("DET", "DET\xa0"),
        COLUMNS.replace("\n", "\t\n"),
        COLUMNS.replace("\t", "    "),
        "-DOCSTART-\t-X-\n\n" + COLUMNS.replace("\n\nCats", "\n-DOCSTART- -X- O\nCats"),
        "# sent_id = 1\n# text = a\ttab\n" + COLUMNS,
        "word\ttag\n" + COLUMNS,
        "Token POS\n\n" + COLUMNS.replace("\t", " "),
        "Wort\tLabel\n" + COLUMNS,
        "word\ttag\n" + COLUMNS.replace("\nCats", "\n\ufeffword\ttag\nCats"),
        "# a\tcomment\n1\tThe\tDET\n2\tcafé\tNOUN\n3\tshut\tVERB\n\n#b\n1\tCats\tNOUN\n2\tnap\tVERB\n",
        "\n\n\t" + SLASHED.replace("\n", " \n\n\t"),
        CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace(",", ", "),
        CSV.partition("\n")[2],
        CSV.replace("sentence", "tweet"),
        CSV.replace("1,café", ",,\n1,café"),
        "".join('"' + line.replace(",", '","') + '"\n' for line in CSV.splitlines()),
        "Sentence #,Word,POS,Tag\nS1,The,a,DET\n,café,b,NOUN\n,shut,c,VERB\nS2,Cats,a,NOUN\n,nap,b,VERB\n",
        "".join(f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(CSV.splitlines())),
        "word,tag\n" + COLUMNS.replace("\t", ",").replace("\n\n", "\n,\n"),
    ],
)
def test_layouts_need_no_options(read, text):
    assert read(text) == CLEAN


@pytest.mark.parametrize("separator", ["\t", " "])
@pytest.mark.parametrize("token", ["#", "#monday", "\xa0", '"', "a/b", "=", "x\x85y", "word", "1"])
def test_odd_tokens_are_tokens(read, token, separator):
    text = f"{token}\tX\nb\tY\n{token}\tX\n".replace("\t", separator)
    assert read(text) == ([[token, "b", token]], [["X", "Y", "X"]])


def test_tabs_keep_spaces_inside_tokens(read):
    assert read("10 000\tNUM\n \tX\n")[0] == [["10 000", " "]]


def test_quoted_cells(read):
    text = 'sentence,word,tag\n1,",",","\n1,"""",Q\n1,"a ""b""",X\n'
    assert read(text) == ([[",", '"', 'a "b"']], [[",", "Q", "X"]])
    assert read('a\tX\n""""\tQ\n')[0] == [["a", '"']]


def test_items_split_at_the_last_slash(read):
    assert read("1/2/NUM and//CCONJ //SYM\n") == ([["1/2", "and/", "/"]], [["NUM", "CCONJ", "SYM"]])


@pytest.mark.parametrize("name", ["a.CONLLU", "a.txt"])
@pytest.mark.parametrize(
    ("column", "labels"),
    [
        (None, "AUX PART SYM"),
        ("XPOS", "VBP RB NFP"),
        (5, "VBP RB NFP"),
        ("feats", "Mood=Ind|Tense=Pres _ _"),
        ("upos+feats", "AUX|Mood=Ind|Tense=Pres PART|_ SYM|_"),
    ],
)
def test_conllu(read, name, column, labels):
    assert read(CONLLU, name, column=column) == ([["do", "n't", "_"]], [labels.split()])


def test_conllu_plus_names_its_own_columns(read):
    text = "# global.columns = ID FORM NER UPOS\n1-2\tab\t_\t_\n1\ta\tB-X\tX\n2\tb\tO\tY\n"
    assert read(text) == ([["a", "b"]], [["X", "Y"]])
    assert read(text, column="ner")[1] == [["B-X", "O"]]


def test_shared_task_files_have_the_label_last(read):
    text = "-DOCSTART- -X- -X- O\n\nAda NNP B-NP B-PER\nran VBD B-VP O\n"
    assert read(text) == ([["Ada", "ran"]], [["B-PER", "O"]])
    assert read(text, column=3, inputs=[1, 2]) == ([[("Ada", "NNP"), ("ran", "VBD")]], [["B-NP", "B-VP"]])


def test_an_index_or_a_constant_is_never_taken_for_word_or_label(read):
    text = "1\tAda\tPROPN\t-\n2\tran\tVERB\t-\n"
    assert read(text) == read(text, column=3) == ([["Ada", "ran"]], [["PROPN", "VERB"]])


def test_columns_by_name(read):
    text = "Art\tWort\tLemma\nN\tKatzen\tKatze\n"
    assert read(text, column="art", inputs=["Wort"]) == ([["Katzen"]], [["N"]])


def test_header_option(read):
    assert read("Wort\tArt\n" + COLUMNS, header=True) == CLEAN
    assert read("word\ttag\na\tb\n", header=False) == ([["word", "a"]], [["tag", "b"]])


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le", "utf-16-be"])
def test_other_encodings_need_the_option(read, encoding):
    with pytest.raises(ValueError, match=r"corpus\.txt, line \d.*--encoding"):
        read(COLUMNS.encode(encoding))
    assert read(COLUMNS.encode(encoding), encoding=encoding) == CLEAN


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (COLUMNS.replace("\tVERB", "", 1), {}, r"corpus\.txt, line 3: .*missing label"),
        (COLUMNS.replace("VERB", "", 1), {}, "line 3: the label is missing"),
        (COLUMNS.replace("Cats\tNOUN", "#monday"), {}, "line 5: .*missing label"),
        (COLUMNS.replace("shut", ""), {}, "line 3: the word is missing"),
        (COLUMNS.replace("\t", " ").replace("Cats", "Big cats"), {}, "line 5: there are 3 columns"),
        (SLASHED.replace("nap/VERB", "nap"), {}, "line 2: 'nap' lacks"),
        (SLASHED.replace("nap/VERB", "nap/"), {}, "line 2: 'nap/' lacks"),
        (CSV.replace("shut", '"'), {}, "line 4: a quote is never closed"),
        (CONLLU.replace("PART", "_"), {}, "line 4: the label is missing"),
        (CONLLU.replace("2.1", "two"), {}, "line 5: 'two' is not a CoNLL-U ID"),
        (CONLLU, {"column": "deps"}, "all '_'.*--column"),
        (CONLLU, {"column": "ner"}, "no single column 'ner'"),
        ("My corpus\nword\ttag\n" + COLUMNS, {}, "line 1: .*header on line 2"),
        ("My corpus\n" + COLUMNS, {}, "line 1: .*delete the line"),
        ("Wort\tWortart\n" + COLUMNS * 2, {}, "line 1: 'Wortart' looks more like a heading.*--header"),
        ("cats\tcat\tNOUN\nran\trun\tVERB\n", {}, "several columns could be the label.*--column"),
        ("1\tAda\tB-PER\tO\n2\tran\tO\tB-X\n", {}, "several columns could be the label"),
        ("1\ta\tX\n2\tb\tY\n", {"column": 1}, "numbers the tokens"),
        ("".join(f"{i}\tw{i}\n" for i in range(1, 9)), {}, "there are no labels"),
        ("".join(f"X\tw{i}\n" for i in range(40)), {}, "too many different values.*--column"),
        ("text,label\nwhat a fine film,pos\n", {}, "--model classifier"),
        ("pos\twhat a fine film\nneg\twhat a bore\n", {}, "--model classifier"),
        ("One two.\nThis is a text.\nSo is this.\n", {}, "plain text"),
        ("word,tag\n" + "a,X\n" * 600, {}, "nothing shows where sentences end"),
        ("sentence,tag\n1,X\n", {}, "no column is left for the words"),
        ("a x O\nb x B-Home town\nc x O\n", {}, "line 2: .*the label 'B-Home town' .* with tabs"),
        ("#FORMAT=WebAnno TSV 3.3\n\n1-1\t0-1\ta\tX[1]\n", {"column": 4}, "WebAnno"),
        ("Post no\tLabel\tPost text\n1\t0\twhat a bore\n", {"column": "Label"}, "--model classifier"),
        (CSV.replace("café", '"').replace("Cats", '"'), {}, "line 3: a quote is never closed"),
        ('{"tokens": ["a", "b"], "tags": ["X", null]}', {}, "line 1: a list holds"),
        ('{"tokens": ["a", "b", "c"], "tags": [1, 2]}', {}, "line 1: the words number 3 and the labels 2"),
        ('{"tokens": ["a", "b"], "pos_tags": [1, 2], "ner_tags": [0, 1]}', {}, "several columns.*'ner_tags'"),
        ('[\n  {\n    "tokens": ["a"]\n  }\n]', {}, "there are no labels"),
        ("X\tThe\nY\tcat\nX\ta\n", {}, "too many different values.*--column"),
        ("text,labels\n,X Y Z\n", {}, "column 1 is empty.*--inputs"),
        (COLUMNS, {"column": 3}, "a number from 1 to 2"),
        (COLUMNS, {"column": 1, "inputs": [1]}, "both an input and the label"),
        (COLUMNS, {"format": "xml"}, "unknown format"),
        (COLUMNS, {"encoding": "rot13"}, "unknown encoding"),
        (gzip.compress(COLUMNS.encode(), mtime=0)[:-9], {}, "gzip data is damaged"),
        ("a" * (MAX_TOKEN_LENGTH + 1) + "\tX\n", {}, "line 1: a token is longer than the limit"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else None,
)
def test_faults_are_named(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_integer_tags_and_odd_items_in_lists(read):
    assert read('{"tokens": ["a", "b"], "ner_tags": [0, 3]}') == ([["a", "b"]], [["0", "3"]])
    assert read(r"""tokens;tags""" + "\n" + r"""["n't" ',' 'a\\b' '1 2'];[0 1 2 3]""") == (
        [["n't", ",", "a\\b", "1 2"]],
        [["0", "1", "2", "3"]],
    )


def test_several_files_and_folders_are_one_corpus(tmp_path):
    first, second = SLASHED.splitlines()
    for name, text in {
        "a": first,
        "more/b": second,
        "README.md": "About these files",
        ".hidden": "x",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    assert sl.read_tagged(tmp_path) == sl.read_tagged([tmp_path / "a", tmp_path / "more"]) == CLEAN


def test_a_folder_is_read_in_the_same_order_on_every_system(tmp_path):
    for name in "aB_é":
        (tmp_path / name).write_bytes(f"{name}/X word/Y\n".encode())
    assert [words[0] for words in sl.read_tagged(tmp_path)[0]] == list("B_aé")


def test_an_empty_file_has_no_sentences(read):
    assert read("") == read("\ufeff\n \n") == ([], [])


@pytest.mark.parametrize("text", [COLUMNS, SLASHED, CSV, CONLLU, OTHER_FORMATS["NumPy's lists"]])
def test_block_boundaries_change_nothing(read, monkeypatch, text):
    text = text.replace("\n", "\r\n") * 30
    whole = read(text)
    monkeypatch.setattr(text_input, "SAMPLE_BYTES", 150)
    for size in (1, 7, 64):
        monkeypatch.setattr(text_input, "BLOCK_BYTES", size)
        monkeypatch.setattr(registry, "BLOCK_BYTES", size)
        assert read(text) == whole


def test_clusters_and_word_lists(tmp_path):
    path = tmp_path / "paths"
    path.write_bytes("\ufeff010\tnew york\t7\r\n\r\n11\t#\r\n".encode())
    assert read_clusters(path) == {"new york": "010", "#": "11"}
    path.write_text("Oslo\n\n New York \n")
    assert read_word_list(path) == ["Oslo", "New York"]
    with pytest.raises(ValueError, match="line 1: expected a string of 0s and 1s"):
        read_clusters(path)


@pytest.mark.parametrize(
    ("name", "column", "counts"),
    [
        ("twpos/oct27.train", None, (1000, 14619, 25)),
        ("twpos/oct27.dev", None, (327, 4823, 23)),
        ("twpos/oct27.test", None, (500, 7152, 23)),
        ("twpos/daily547.conll", None, (547, 7707, 25)),
        ("ud-en-ewt/en_ewt-ud-train.conllu.gz", None, (12544, 204577, 17)),
        ("ud-en-ewt/en_ewt-ud-train.conllu.gz", "upos+feats", (12544, 204577, 321)),
        ("ud-en-ewt/en_ewt-ud-dev.conllu.gz", "xpos", (2001, 25147, 49)),
        ("ud-en-ewt/en_ewt-ud-test.conllu.gz", "xpos", (2077, 25094, 48)),
        ("ud-lt-alksnis/lt_alksnis-ud-train.conllu.gz", "xpos", (1056, 17508, 523)),
        ("ud-lt-alksnis/lt_alksnis-ud-dev.conllu.gz", "upos+feats", (618, 11444, 586)),
        ("ud-lt-alksnis/lt_alksnis-ud-test.conllu.gz", None, (684, 10802, 17)),
        ("ud-ko-gsd/ko_gsd-ud-train.conllu.gz", "xpos", (4400, 56687, 1067)),
        ("ud-ko-gsd/ko_gsd-ud-dev.conllu.gz", "upos+feats", (950, 11958, 17)),
        ("ud-ko-gsd/ko_gsd-ud-test.conllu.gz", None, (989, 11677, 14)),
        ("conll2000/train.txt.gz", None, (8936, 211727, 22)),
        ("conll2000/test.txt.gz", None, (2012, 47377, 19)),
        ("conll2000/test.txt.gz", 2, (2012, 47377, 43)),
        ("wnut17/wnut17train.conll.gz", None, (3394, 62730, 13)),
        ("wnut17/emerging.dev.conll.gz", None, (1009, 15733, 13)),
        ("wnut17/emerging.test.annotated.gz", None, (1287, 23394, 13)),
        ("uner-en-ewt/en_ewt-ud-dev.iob2.gz", None, (2001, 25149, 7)),
        ("uner-en-ewt/en_ewt-ud-test.iob2.gz", 3, (2077, 25097, 7)),
        ("slash/POS_train.txt.gz", None, (8548, 147950, 17)),
        ("slash/POS_dev.txt.gz", None, (1117, 19654, 18)),
        ("slash/brown", None, (480, 11255, 122)),
    ],
)
def test_public_corpora_have_their_published_counts(name, column, counts):
    tags = sl.read_tagged(data_path(name), column=column)[1]
    assert (len(tags), sum(map(len, tags)), len(set(chain.from_iterable(tags)))) == counts


def test_public_clusters():
    clusters = read_clusters(data_path("clusters/50mpaths2.gz"))
    assert (len(clusters), len(set(clusters.values()))) == (216856, 1000)
