"""Labelled spans of raw text, such as named entities."""

from __future__ import annotations  # So help() shows the short names of types.

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pyseqlab.errors import warn
from pyseqlab.features.templates import PREVIOUS
from pyseqlab.metrics import Matches, exact_matches, sum_matches
from pyseqlab.models.checks import as_texts, check_integer, check_seed
from pyseqlab.models.estimator import Estimator, OnPass
from pyseqlab.models.fitted import FittedModel, Scores
from pyseqlab.models.folds import Groups, number_groups
from pyseqlab.models.linear.perceptron import PerceptronTagger
from pyseqlab.models.linear.problem import Clusters, Recipe, VectorSource, WordLists
from pyseqlab.models.raw_text.annotations import (
    Adjustment,
    SpanReport,
    Spans,
    SpanWarning,
    annotate,
    check_spans,
    gold_spans,
)
from pyseqlab.models.raw_text.coverage import RECALL, Coverage
from pyseqlab.models.raw_text.emissions import FieldKinds, SpanEmissions, SpanModel
from pyseqlab.models.raw_text.fields import Parsed, parse
from pyseqlab.models.raw_text.finder import Finder
from pyseqlab.models.raw_text.redaction import find_hidden, replace_spans
from pyseqlab.models.raw_text.rules import RulesByLabel, check_rules, rules_as_json, rules_from_json
from pyseqlab.models.raw_text.training import SETTINGS, Trainer, with_emissions
from pyseqlab.spans import Span
from pyseqlab.storage.model_file import Archive


@dataclass(kw_only=True, eq=False, repr=False)
class SpanExtractor(Estimator):
    """Finds labelled spans, such as named entities, in raw text of any length and script.

    A text is split into runs of letters, runs of digits and single other characters, which a structured
    perceptron tags. Offsets count Python characters of the text exactly as it was given.

    Parameters
    ----------
    features, clusters, word_lists, vectors
        As for `PerceptronTagger`. Features of the spacing around each token are always added.
    passes : int, optional
        By default training makes 20, and more until the data is fitted, unless held-out data suffers by them.
    rules : dict, optional
        For each label, phrases and compiled regular expressions whose matches are its spans. They are saved
        with the model, and `set_params` changes them at once. With rules, an extractor needs no `fit`.
    nested : "auto", True or False
        Whether spans may lie inside others. "auto" says yes if more than a few training spans do.
    seed : int, default 0

    Attributes
    ----------
    report_ : SpanReport
        The training spans that were trimmed, widened or left out. It is not saved with the model.
    n_weights_, history_, metadata_
        The size of the model, a record of each pass, and a dict of your own that is saved with the model.
    """

    _emission_kinds = (SpanEmissions,)
    _model: SpanModel = field(init=False)
    report_: SpanReport = field(init=False)

    features: str | Iterable[str] = "default"
    clusters: Clusters | None = None
    word_lists: WordLists | None = None
    vectors: VectorSource | None = None
    passes: int | None = None
    rules: RulesByLabel | None = None
    nested: bool | str = "auto"
    seed: int = 0

    def fit(
        self,
        texts: Iterable[str],
        spans: Spans,
        dev: tuple[Iterable[str], Spans] | None = None,
        *,
        groups: Groups = None,
        on_pass: OnPass | None = None,
        n_jobs: int | None = 1,
    ) -> SpanExtractor:
        """Learn from scratch, and return the extractor. If this fails, the extractor stays as it was.

        A span is trimmed of white space. One that cuts a word is widened, unless several leave out the same
        prefix or suffix. Of spans that overlap, the longest is learned, and if spans nest, the shortest too.
        A `SpanWarning` counts those widened or left out.

        Parameters
        ----------
        texts : iterable of str
            A text without spans is a negative example.
        spans : for each text, an iterable of (start, end, label), or of mappings with those keys
            Or else a dict from label to a value or a list of values, which are looked for in the text.
        dev : (texts, spans), optional
            Held-out data, which is scored after each pass. It never changes the model.
        groups : iterable, optional
            For each text, a name such as its document or template. Calibration holds out whole groups.
        on_pass : callable, optional
            Called with each record of `history_`: the number of the "pass", the tokens tagged right in
            "train", and with `dev`, "dev_f1". That is the tagger's own, on the spans as training would learn
            them and before unlikely ones are dropped, so `score` may differ a little.
        n_jobs : int, default 1
            The number of threads, or -1 for one on each core. It never changes the model. With several,
            `on_pass` gets the records only at the end.
        """
        history = self._start_fit(dev, on_pass)
        passes = None if self.passes is None else check_integer("passes", self.passes, at_least=1)
        settings = SETTINGS._replace(passes=passes, seed=check_seed(self.seed))
        recipe = Recipe(self.features, None, "bioes", self.clusters, self.word_lists, self.vectors)
        check_rules(self.rules)
        rows = check_spans(texts := as_texts(texts), spans)
        outer, inner, changes, reader = annotate(texts, rows, nested=self.nested)
        numbers = number_groups(groups, len(texts))
        if not any(found for _, found in outer):
            reason = changes.message() or "no text has a span" + "; rules need no fit" * bool(self.rules)
            raise ValueError(f"there is nothing to train on: {reason}")
        if message := SpanReport(each for each in changes if each.change != "trimmed").message():
            warn(f"in training, {message}", SpanWarning)
        reader, held_out = reader.fitted_to(outer), None
        if dev is not None:
            held_out = annotate(more := as_texts(dev[0]), check_spans(more, dev[1]), reader=reader).outer
        trainer = Trainer(outer, reader, recipe, missing := [row.missing for row in rows])
        model = trainer.train(settings, dev=held_out, groups=numbers, report=history.report, n_jobs=n_jobs)
        inner_model = inner and Trainer(inner, reader, trainer.recipe, missing).train(
            settings, groups=numbers, n_jobs=n_jobs
        )
        model = with_emissions(
            model, inner=inner_model, fields=FieldKinds.of(texts, [row.values for row in rows])
        )
        self.report_ = changes
        return self._finish_fit(model, history)

    @property
    def _finder(self) -> Finder:
        """The model and the rules, ready to use. It is made again once either is another."""
        finder: Finder | None = vars(self).get("_ready")
        model = None if self._has_only_rules else self._model
        if finder is None or finder.model is not model or finder.given is not self.rules:
            finder = vars(self)["_ready"] = Finder(model, self.rules)
        return finder

    @property
    def _has_only_rules(self) -> bool:
        return self.rules is not None and "_model" not in vars(self)

    def set_params(self, **settings: Any) -> SpanExtractor:
        """Change some settings, and return the extractor. New rules take effect at once."""
        if "rules" in settings:
            check_rules(settings["rules"])
            vars(self).pop("_ready", None)
        return super().set_params(**settings)

    @property
    def labels_(self) -> list[str]:
        """These are the labels of the spans and of the rules, sorted."""
        return list(self._finder.labels)

    @property
    def redaction_(self) -> str:
        """This says what `redact` covered and hid on held-out data, or that there was too little of it."""
        return (Coverage() if self._has_only_rules else self._model.emissions.coverage).describe()

    def predict(
        self,
        texts: Iterable[str],
        n_jobs: int | None = 1,
        *,
        min_confidence: float | None = None,
        labels: Iterable[str] | None = None,
        recall: float | None = None,
    ) -> list[list[Span]]:
        """The spans of each text, in text order. Each comes before those inside it.

        A span's confidence is the probability that exactly this span, with this label, is right.

        Parameters
        ----------
        texts : iterable of str
        n_jobs : int, default 1
            The number of threads, or -1 for one on each core.
        min_confidence : float, optional
            Spans with less are left out, so 0 keeps all. By default only those go that would lower the F1.
        labels : iterable of str, optional
            The only labels that these texts can have. Decoding and the confidences take that as known, so to
            leave out the spans of other labels, filter the answer instead.
        recall : float, optional
            Give instead the spans that `redact` hides. Their confidence is that of being in any span.
        """
        finder, texts = self._finder, as_texts(texts)
        if recall is None:
            return finder.find(finder.read(texts), n_jobs, min_confidence=min_confidence, labels=labels)
        if min_confidence is not None:
            raise ValueError("give either recall or min_confidence, since each chooses the spans")
        return find_hidden(finder, texts, recall, labels, n_jobs)

    def predict_one(
        self,
        text: str,
        *,
        min_confidence: float | None = None,
        labels: Iterable[str] | None = None,
        recall: float | None = None,
    ) -> list[Span]:
        """The spans of one text, in text order. The options are those of `predict`."""
        return self.predict([text], min_confidence=min_confidence, labels=labels, recall=recall)[0]

    def redact(
        self,
        texts: Iterable[str],
        recall: float = RECALL,
        *,
        labels: Iterable[str] | None = None,
        n_jobs: int | None = 1,
    ) -> list[str]:
        """Each text with `[LABEL]` in the place of whatever may lie in a span. No model hides everything.

        About the share `recall` of the true spans is hidden wholly, in texts like those of training. A name
        that is surely found is also hidden wherever else it stands in its text. Only `labels` are hidden, if
        they are given.
        """
        texts = as_texts(texts)
        return list(map(replace_spans, texts, find_hidden(self._finder, texts, recall, labels, n_jobs)))

    def parse(
        self, texts: Iterable[str], *, labels: Iterable[str] | None = None, n_jobs: int | None = 1
    ) -> list[Parsed]:
        """For each text, a dict from label to its values, in which white space is single spaces.

        A label that had at most one value in each training text gets a str, or no key if none is found. One
        that had exactly one always gets its best. Any other label gets a list of its different values.
        """
        return parse(self._finder, as_texts(texts), labels, n_jobs)

    def doubt(self, texts: Iterable[str], *, n_jobs: int | None = 1) -> Scores:
        """For each text, a number from 0 to 1 that is the higher, the likelier its answer has a mistake.

        It is the model's own chance that its least sure decision is wrong: to find a span, or to leave a word
        out of every span. So it also ranks the texts in which nothing was found.
        """
        return self._finder.doubt(as_texts(texts), n_jobs)

    def matches(self, texts: Iterable[str], spans: Spans) -> dict[str, Matches]:
        """For each label, how many spans were given, how many were predicted, and how many agree exactly.

        Every distinct span counts with its own offsets, less white space at its edges, even one that
        training would widen or leave out.
        """
        texts = as_texts(texts)
        return exact_matches(gold_spans(texts, spans), self.predict(texts))

    def score(self, texts: Iterable[str], spans: Spans) -> float:
        """Exact-match F1 over all labels, from 0 to 1."""
        return sum_matches(self.matches(texts, spans).values()).f1

    def weights(self) -> dict[tuple[str, str], float]:
        """The outermost layer's weights that are not 0, by (feature, label), with labels like `B-PER`."""
        if self._has_only_rules:
            return {}
        types, model = self._model.emissions.types, self._model
        linear = FittedModel(model.labels, model.emissions.linear, model.transitions)

        def named(label: str) -> str:
            return label[:2] + types[int(label[2:])] if label[2:].isdigit() else label

        return {
            (
                PREVIOUS + named(name.removeprefix(PREVIOUS)) if name.startswith(PREVIOUS) else name,
                named(label),
            ): weight
            for (name, label), weight in PerceptronTagger._holding(linear).weights().items()
        }

    def _settings_in_model(self) -> Mapping[str, Any]:
        return {} if self._has_only_rules else self._model.emissions.linear.knowledge()

    def _settings_to_save(self) -> dict[str, Any]:
        return super()._settings_to_save() | {"rules": rules_as_json(self.rules)}

    @classmethod
    def _settings_from_file(cls, settings: dict[str, Any]) -> dict[str, Any]:
        rules = settings.get("rules")
        return settings | {"rules": None if rules is None else rules_from_json(rules)}

    def _attributes_to_pickle(self) -> dict[str, Any]:
        attributes = super()._attributes_to_pickle()
        attributes.pop("_ready", None)
        if "report_" in attributes:
            attributes["report_"] = [(change, text, *span) for change, text, span in self.report_]
        return attributes

    def _unpickle(self, archive: Archive | None, attributes: dict[str, Any]) -> None:
        super()._unpickle(archive, attributes)
        if isinstance(rows := attributes.get("report_"), list):
            self.report_ = SpanReport(Adjustment(change, text, Span(*span)) for change, text, *span in rows)
