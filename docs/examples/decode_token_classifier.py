"""Decode a Hugging Face token classifier's logits into well-formed spans. It needs `transformers`.

The best label of each token on its own can be I-PER after O. The best path under the constraints cannot.
"""

import argparse

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

import pyseqlab as sl
from pyseqlab.spans import find_spans

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("texts", nargs="*", default=["Ada Lovelace met Charles Babbage in London."])
parser.add_argument("--model", default="dslim/bert-base-NER", help="a name on the Hub, or a folder")
parser.add_argument("--scheme", default="iob2")
arguments = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(arguments.model)
model = AutoModelForTokenClassification.from_pretrained(arguments.model)
batch = tokenizer(arguments.texts, padding=True, return_tensors="pt")
with torch.no_grad():
    logits = model(**batch).logits.float().numpy()

# Only the first piece of each word has a label. The mask skips the others, special tokens and padding.
words = [batch.word_ids(i) for i in range(len(logits))]
mask = [[word is not None and word not in row[t - 1 : t] for t, word in enumerate(row)] for row in words]

A, start, end = sl.span_constraints(model.config.id2label, arguments.scheme)
paths, _ = sl.Decoder(A, start=start, end=end).viterbi_batch(logits, mask=mask)

for i, text in enumerate(arguments.texts):
    kept = [t for t, first_piece in enumerate(mask[i]) if first_piece]
    places = [batch.word_to_chars(i, words[i][t]) for t in kept]
    for span in find_spans([model.config.id2label[paths[i, t]] for t in kept]):
        first, stop = places[span.start].start, places[span.stop - 1].end
        print(first, stop, span.type, text[first:stop])
