"""The averaged structured perceptron (Collins, 2002)."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pyseqlab.formats.model_file import Archive
from pyseqlab.metrics import Tally
from pyseqlab.models._averaged import AveragedTable
from pyseqlab.models._perceptron import Trainer
from pyseqlab.models.base import OnPass, Record, check_flag, check_integer, check_number
from pyseqlab.models.linear import Clusters, LinearTagger, WordLists
from pyseqlab.models.training import Problem, Solution
from pyseqlab.models.weights import Weights
from pyseqlab.spans import span_constraints

LURE = 0.0
OUTSIDE_MARGIN = 1.0
CONSTRAINED = False
TRANSITION_SCALE = 1.0


class PerceptronTagger(LinearTagger):
    """A linear tagger trained by the structured perceptron. docs/tagging.md explains the settings."""

    n_examples_: int = 0
    """The sentences trained on so far, counted once per pass."""

    def __init__(
        self,
        *,
        features: str | Iterable[str] = "default",
        passes: int = 10,
        average: bool = True,
        margin: float = 30.0,
        dropout: float | None = None,
        step: float = 1.0,
        shuffle: bool = True,
        seed: int = 0,
        labels: Iterable[str] | None = None,
        clusters: Clusters | None = None,
        word_lists: WordLists | None = None,
        scheme: str | None = "auto",
        decoder: str = "viterbi",
    ) -> None:
        self.features = features
        self.passes = passes
        self.average = average
        self.margin = margin
        self.dropout = dropout
        self.step = step
        self.shuffle = shuffle
        self.seed = seed
        self.labels = labels
        self.clusters = clusters
        self.word_lists = word_lists
        self.scheme = scheme
        self.decoder = decoder

    def _check_settings(self) -> None:
        check_integer("passes", self.passes, at_least=1)
        check_integer("seed", self.seed)
        check_flag("average", self.average)
        check_flag("shuffle", self.shuffle)
        check_number("margin", self.margin)
        check_number("step", self.step, at_least=1e-100)
        check_number("dropout", self.dropout or 0, below=1)
        self._is_greedy()

    def _train(self, problem: Problem, report: OnPass) -> Solution:
        batch, gold, n_features, parts, start, dev = problem
        K = len(gold.labels)
        random = np.random.RandomState(self.seed)  # Unlike a Generator's, its stream never changes.
        table = AveragedTable(n_features, parts.n_columns)
        if start:
            table.start_from(start.weights)
        dropout = self.dropout if self.dropout is not None else 0.25 if self.margin else 0
        margins, lures = np.full(K, float(self.margin)), np.zeros(K)
        outside = gold.labels.index("O") if gold.scheme and "O" in gold.labels else 0
        if gold.scheme and "O" in gold.labels:
            lures += self.margin * LURE
            lures[outside] = 0
            margins[outside] *= OUTSIDE_MARGIN
        A = start.transitions if start else np.zeros((K, K))
        if gold.scheme and CONSTRAINED:
            A = A + span_constraints(gold.labels, gold.scheme)[0]
        trainer = Trainer(
            batch,
            gold.ids,
            table,
            parts,
            A,
            margins=margins,
            lures=lures,
            outside=outside,
            step=self.step,
            dropout=dropout,
            seed=random.randint(2**31),
            use_greedy=self._is_greedy(),
            examples=self.n_examples_ if start else 0,
        )

        def solution(features: NDArray[np.int64], average: bool) -> Solution:
            examples = trainer.examples if average else np.inf
            A = trainer.export_transitions(examples) * TRANSITION_SCALE
            return Solution(Weights(*table.export(features, examples)), np.nan_to_num(A, neginf=0))

        order = np.arange(batch.n_sentences)
        for _ in range(self.passes):
            if self.shuffle:
                random.shuffle(order)
            record: Record = {"train": Tally(trainer.run(order), batch.n_tokens)}
            if dev:
                for key, average in ("dev_plain", False), ("dev_averaged", True):
                    record[key], f1 = dev.measure(solution(dev.features, average), greedy=self._is_greedy())
                    if f1 is not None and average == self.average:
                        record["dev_f1"] = f1
            report(record)
        self.n_examples_ = trainer.examples
        return solution(np.arange(n_features), self.average)

    def _store(self, archive: Archive) -> None:
        super()._store(archive)
        archive.header["examples"] = self.n_examples_

    def _restore(self, archive: Archive, labels: list[str]) -> None:
        super()._restore(archive, labels)
        self.n_examples_ = check_integer("examples", archive.header["examples"])
