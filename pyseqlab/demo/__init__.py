"""Three toy corpora for trying the package. A language model wrote them, and they are model-labelled.

The sentences carry Universal Dependencies part-of-speech tags. The documents are one-line requests,
labelled by topic. The spans are the people, organisations, places and dates in some made-up notes, in
doccano's format. All are far too small to train a useful model on.
"""

from pathlib import Path

_FOLDER = Path(__file__).parent

SENTENCES_TRAIN = _FOLDER / "sentences-train.txt"
SENTENCES_DEV = _FOLDER / "sentences-dev.txt"
DOCUMENTS_TRAIN = _FOLDER / "documents-train.txt"
DOCUMENTS_DEV = _FOLDER / "documents-dev.txt"
SPANS_TRAIN = _FOLDER / "spans-train.jsonl"
SPANS_DEV = _FOLDER / "spans-dev.jsonl"
