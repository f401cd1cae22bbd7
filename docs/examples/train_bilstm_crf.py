"""Train a small BiLSTM with a CRF layer, on the demo sentences or on two tagged files of your own."""

import argparse
from pathlib import Path

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

import pyseqlab as sl
from pyseqlab import demo
from pyseqlab.torch import CRF

PADDING, UNKNOWN = 0, 1


class Network(nn.Module):
    def __init__(self, n_words, n_labels):
        super().__init__()
        self.embedding = nn.Embedding(n_words, 64)
        self.lstm = nn.LSTM(64, 64, batch_first=True, bidirectional=True)
        self.output = nn.Linear(128, n_labels)
        self.crf = CRF(n_labels, batch_first=True)

    def forward(self, words):
        """The score of each label at each position."""
        lengths = (words != PADDING).sum(dim=1)
        packed = pack_padded_sequence(self.embedding(words), lengths, batch_first=True, enforce_sorted=False)
        return self.output(pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0])


def padded(rows, ids):
    tensors = [torch.tensor([ids.get(item, UNKNOWN) for item in row]) for row in rows]
    return pad_sequence(tensors, batch_first=True, padding_value=PADDING)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train", nargs="?", default=Path(demo.__path__[0], "sentences-train.txt"))
parser.add_argument("dev", nargs="?", default=Path(demo.__path__[0], "sentences-dev.txt"))
arguments = parser.parse_args()
sentences, tags = sl.read_tagged(arguments.train)
dev_sentences, dev_tags = sl.read_tagged(arguments.dev)

vocabulary = sorted({word for sentence in sentences for word in sentence})
labels = sorted({tag for row in tags for tag in row})
word_ids = {word: i for i, word in enumerate(vocabulary, start=2)}
label_ids = {label: i for i, label in enumerate(labels)}

torch.manual_seed(0)
network = Network(len(vocabulary) + 2, len(labels))
optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
for epoch in range(1, 11):
    total = 0.0
    for batch in torch.randperm(len(sentences)).split(16):
        words = padded([sentences[i] for i in batch], word_ids)
        gold = padded([tags[i] for i in batch], label_ids)
        loss = -network.crf(network(words), gold, mask=words != PADDING)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(f"epoch {epoch}, loss {total:.2f}")

words = padded(dev_sentences, word_ids)
with torch.no_grad():
    paths = network.crf.decode(network(words), mask=words != PADDING)
right = [labels[j] == tag for pair in zip(paths, dev_tags, strict=True) for j, tag in zip(*pair, strict=True)]
print(f"dev accuracy {sum(right) / len(right):.1%}")
