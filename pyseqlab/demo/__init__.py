"""Toy corpora for trying the package. A language model wrote them, and they are model-labelled.

The sentences carry Universal Dependencies part-of-speech tags. The documents are one-line requests,
labelled by topic. The spans are the people, organisations, places and dates in some made-up notes, in
doccano's format. The commands have intents and slots, the made-up addresses have fields, and the treebank has
lemmas and features. All are far too small to train a useful model on.
"""

from pathlib import Path

_FOLDER = Path(__file__).parent

SENTENCES_TRAIN = _FOLDER / "sentences-train.txt"
SENTENCES_DEV = _FOLDER / "sentences-dev.txt"
DOCUMENTS_TRAIN = _FOLDER / "documents-train.txt"
DOCUMENTS_DEV = _FOLDER / "documents-dev.txt"
SPANS_TRAIN = _FOLDER / "spans-train.jsonl"
SPANS_DEV = _FOLDER / "spans-dev.jsonl"
COMMANDS = _FOLDER / "commands.jsonl"
ADDRESSES = _FOLDER / "addresses.csv"
TREEBANK = _FOLDER / "treebank.conllu"
