"""Features of words: the templates, and the tables that give each feature an id."""

import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyseqlab import limits
from pyseqlab._core.aligned import lookup_table
from pyseqlab.features._batch import FeatureBatch, WordBatch
from pyseqlab.features._templates import Featurizer, Form
from pyseqlab.features.ambiguity import LEARNED, AmbiguityClasses
from pyseqlab.features.bins import Bins
from pyseqlab.features.knowledge import Knowledge, restore_lexicon
from pyseqlab.features.lexicon import Lexicon
from pyseqlab.features.templates import (
    EDGES,
    AttributeSpec,
    Template,
    attribute_named,
    feature_name,
    lexicons_read,
    parse,
    select,
    spell,
    split_name,
)
from pyseqlab.storage.model_file import Archive, get_strings, put_strings
from pyseqlab.text._strings import Strings, strings_from_arrays

INDEX_CELLS = 2**25
INDEX_CELLS_PER_KEY = 64
"""The key indexes of a model have at most so many cells in all, and each about so many for a key."""


def _shifted(template: Template, shift: int) -> Template:
    return tuple((offset + shift, name) for offset, name in template)


def _attributes(names: Iterable[str], lexicons: Mapping[str, Knowledge]) -> dict[str, AttributeSpec]:
    """Parse attributes into the featurizer's order: by form, but with those of one word list together."""
    attributes = {name: attribute_named(name) for name in names}
    for name, attribute in attributes.items():
        if attribute.form >= Form.PLACE and isinstance(lexicons.get(attribute.lexicon or ""), Lexicon):
            attributes[name] = attribute._replace(
                form=Form.LOOKUP
            )  # Format 1 stored a word list as a lexicon.
    return dict(
        sorted(attributes.items(), key=lambda item: (min(item[1].form, Form.PLACE), item[1].lexicon or ""))
    )


def _conjunction_keys(parts: NDArray[np.int32]) -> Strings:
    """Return a table whose strings are the bytes of these rows of value ids."""
    sizes = np.full(len(parts), parts.itemsize * parts.shape[1], np.int64)
    return strings_from_arrays(parts.ravel().view(np.uint8), sizes)


class WordFeatures:
    """The tables that give an id to each feature of a word in its context.

    Templates that differ only by a shift, such as `lower[-1]` and `lower[1]`, form a family and share keys.
    The keys of a one-part family are its attribute's values. Those of a conjunction are the value ids of its
    parts. Feature ids count through families, then keys, then shifts. `n_columns` is 0 for plain words.
    """

    def __init__(
        self, templates: Sequence[Template], n_columns: int, lexicons: Mapping[str, Knowledge]
    ) -> None:
        if not (0 < len(templates) <= limits.MAX_TEMPLATES and 0 <= n_columns <= limits.MAX_INPUT_COLUMNS):
            raise ValueError(
                f"a model takes 1 to {limits.MAX_TEMPLATES:,} templates "
                f"and up to {limits.MAX_INPUT_COLUMNS} input columns"
            )
        self.templates, self.n_columns = list(dict.fromkeys(templates)), n_columns
        self.families: dict[Template, list[int]] = {}
        for template in sorted(self.templates):
            self.families.setdefault(_shifted(template, -template[0][0]), []).append(template[0][0])
        self._columns = [f"column{number}" for number in range(2, n_columns + 1)]
        names = [name for family in self.families for _, name in family] + self._columns
        self.attributes = _attributes(names, lexicons)
        for name, attribute in self.attributes.items():
            if attribute.column >= max(n_columns, 1):
                raise ValueError(f"a template reads {name}, which the tokens do not have")
            if attribute.form != Form.BIN and attribute.lexicon not in (None, *LEARNED, *lexicons):
                raise ValueError(
                    f"a template reads {name}, but no such clusters, word list or vectors were given"
                )
        self._lexicon_names = sorted({a.lexicon for a in self.attributes.values() if a.lexicon})
        self.lexicons = {name: lexicons[name] for name in self._lexicon_names if name in lexicons}
        self.vocabulary = Strings()
        self._occurrences = np.zeros(0, np.int64)  # Each word occurred so often when last learned.
        self.tables = {spell(family): Strings() for family in self.families}
        self.tables |= {name: Strings(EDGES) for name in self.attributes}

    @property
    def kind(self) -> str:
        return "columns" if self.n_columns else "words"

    def with_numeric_columns(self, batch: WordBatch, features: str | Iterable[str]) -> "WordFeatures":
        """Choose the `features` again, now that `reader(grow=True)` has shown which columns hold numbers."""
        lexicons, continuous = dict(self.lexicons), []
        for index, column in enumerate(self._columns, 1):
            if bins := Bins.learn(self.tables[column], column):
                lexicons[f"bins:{column}"] = bins
                continuous += [column] if bins.suffice(self.tables[column], batch.column(index)) else []
        for name, attribute in self.attributes.items():
            if attribute.form == Form.BIN and attribute.lexicon not in lexicons:
                raise ValueError(f"a template reads {name}, but that column does not hold numbers that vary")
        if len(lexicons) == len(self.lexicons):
            return self
        _, templates = select(features, self.n_columns, lexicons, continuous=continuous)
        chosen = WordFeatures(templates, self.n_columns, lexicons)
        chosen.vocabulary = self.vocabulary
        chosen.tables |= {column: self.tables[column] for column in self._columns}
        return chosen

    def sizes(self) -> list[int]:
        """Return the number of features in each family."""
        return [len(self.tables[spell(family)]) * len(shifts) for family, shifts in self.families.items()]

    def _first_ids(self) -> dict[Template, int]:
        return dict(zip(self.families, itertools.accumulate([0, *self.sizes()]), strict=False))

    def reader(self, *, grow: bool = False) -> WordBatch:
        vocabularies = [self.vocabulary, *(self.tables[name] for name in self._columns)]
        return WordBatch(vocabularies, columns=bool(self.n_columns), grow=grow)

    def _featurizer(
        self, lexicons: Mapping[str, Knowledge], words: NDArray[np.int32], *, grow: bool
    ) -> Featurizer:
        index = {name: i for i, name in enumerate(self.attributes)}
        attributes = [
            (attribute, self.tables[name], lexicons[attribute.lexicon] if attribute.lexicon else None)
            for name, attribute in self.attributes.items()
        ]
        families = [
            (
                [(index[name], offset) for offset, name in family],
                shifts,
                self.tables[spell(family)],
                None if grow else self._key_index(family),
            )
            for family, shifts in self.families.items()
        ]
        return Featurizer(self.vocabulary, attributes, families, words, grow=grow)

    def _key_parts(self, family: Template) -> NDArray[np.int32]:
        """Return a row for each key of a conjunction, with its parts' value ids."""
        return self.tables[spell(family)].to_arrays()[0].view(np.int32).reshape(-1, len(family))

    def _key_index(self, family: Template) -> NDArray[np.uint16] | None:
        """Tabulate a conjunction's key ids by its value ids, all plus 1, if that is small enough to pay."""
        keys, shape = self.tables[spell(family)], [len(self.tables[name]) + 1 for _, name in family]
        most = min(INDEX_CELLS // len(self.families), INDEX_CELLS_PER_KEY * (len(keys) + 256))
        if len(family) == 1 or len(keys) >= 2**16 or math.prod(shape) > most:
            return None
        # The longest axis goes outermost in memory, so that one word's entries lie together.
        axes = np.argsort(shape)[::-1]
        index = lookup_table(np.uint16, *np.take(shape, axes).tolist()).transpose(np.argsort(axes))
        index[tuple(self._key_parts(family).T + 1)] = np.arange(1, len(keys) + 1)
        return index

    @functools.cached_property
    def featurizer(self) -> Featurizer:
        """This featurizer serves encoding and scoring. Whatever changes the tables must drop it."""
        return self._featurizer(self.lexicons, np.arange(len(self.vocabulary), dtype=np.int32), grow=False)

    @property
    def unlearned(self) -> list[str]:
        """Return the lexicons that have yet to be learned from the labels."""
        return [name for name in self._lexicon_names if name not in self.lexicons]

    def learn(self, batch: WordBatch, gold: NDArray[np.int32], labels: Sequence[str]) -> FeatureBatch:
        """Give ids to the features of training sentences, which `reader(grow=True)` has read."""
        words, lengths, names = batch.words, batch.lengths, self.unlearned
        self._occurrences = np.bincount(words)
        classes = AmbiguityClasses(self.vocabulary, words, lengths, gold, labels) if names else None
        keys = np.empty((len(words), len(self.templates)), np.int32)
        for chosen, learned in classes.folds(names) if classes else [(np.ones(len(lengths), bool), {})]:
            present = np.flatnonzero(np.bincount(words[chosen.repeat(lengths)])).astype(np.int32)
            featurizer = self._featurizer(self.lexicons | learned, present, grow=True)
            featurizer.fill_keys(batch, keys, chosen=chosen)
        if classes:
            self.lexicons |= classes.lexicons(names)
        if sum(self.sizes()) >= 2**31:
            raise ValueError("the templates give over two billion features; use fewer conjunctions")
        vars(self).pop("featurizer", None)
        return featurizer.number_features(batch, keys)

    def encode(self, sentences: Iterable[Any]) -> FeatureBatch:
        """Return the features of some sentences, leaving out those without an id."""
        batch = self.reader().read(sentences)
        keys = np.empty((batch.n_tokens, len(self.templates)), np.int32)
        self.featurizer.fill_keys(batch, keys)
        return self.featurizer.number_features(batch, keys)

    def describe(self, tokens: Iterable[Any]) -> list[dict[str, float]]:
        """Name every feature of each token, including those that have no id here."""
        scratch = WordFeatures(self.templates, self.n_columns, self.lexicons)
        batch = scratch.reader(grow=True).read([tokens])
        ends, ids, _ = scratch.learn(batch, np.empty(0, np.int32), []).to_arrays()
        names = scratch.names(ids)
        return [dict.fromkeys(names[start:stop], 1.0) for start, stop in itertools.pairwise(ends)]

    def prune(self, n_weights: NDArray[np.int64]) -> NDArray[np.int64]:
        """Forget the keys without weights, and put the common ones first. Return each feature's old id.

        Tagging waits mostly for memory, so what it reads most should share pages. A common value has weights
        for more labels than a rare one, and a conjunction is at most as common as its rarest part.
        """
        starts = self._first_ids()
        joined = {name for family in self.families if len(family) > 1 for _, name in family}
        old_ids = {}
        new_value_ids: dict[str, NDArray[np.intp]] = {}
        for family in sorted(self.families, key=len):
            name, n_shifts = spell(family), len(self.families[family])
            features = starts[family] + np.arange(len(self.tables[name]) * n_shifts).reshape(-1, n_shifts)
            counts = n_weights[features.T].sum(axis=0)
            if len(family) > 1:
                keys = np.flatnonzero(counts)
                parts = self._key_parts(family)[keys]
                for ids, (_, part) in zip(parts.T, family, strict=True):
                    ids[:] = new_value_ids[part][ids] if part in new_value_ids else ids
                order = np.argsort(functools.reduce(np.maximum, parts.T), kind="stable")
                keys, self.tables[name] = keys[order], _conjunction_keys(parts[order])
            else:
                counts[: len(EDGES)] = counts.max() + 1
                keys = np.argsort(-counts, kind="stable")
                new_value_ids[name] = np.argsort(keys)
                keys = keys if name in joined else keys[: np.count_nonzero(counts)]
                self.tables[name] = self.tables[name].take(keys)
            old_ids[family] = features[keys].ravel()
        occurrences = np.pad(self._occurrences, (0, len(self.vocabulary) - len(self._occurrences)))
        self.vocabulary = self.vocabulary.take(np.argsort(-occurrences, kind="stable"))
        read = {name for family in self.families for _, name in family}
        self.tables |= {column: Strings(EDGES) for column in self._columns if column not in read}
        vars(self).pop("featurizer", None)
        return np.concatenate([old_ids[family] for family in self.families])

    def names(self, ids: NDArray[np.integer]) -> list[str]:
        """Return the name of each feature, such as `suffix3[-1]=ing`."""
        starts = np.cumsum([0, *self.sizes()])
        owners = np.searchsorted(starts, ids, side="right") - 1
        families = [
            (
                self.tables[spell(family)],
                [self.tables[name] for _, name in family],
                [spell(_shifted(family, shift)) for shift in shifts],
            )
            for family, shifts in self.families.items()
        ]
        names = []
        for owner, rank in zip(owners.tolist(), (ids - starts[owners]).tolist(), strict=True):
            keys, parts, templates = families[owner]
            key, shift = divmod(rank, len(templates))
            values = memoryview(keys.raw(key)).cast("i") if len(parts) > 1 else [key]
            names.append(feature_name(templates[shift], list(map(Strings.raw, parts, values))))
        return names

    @classmethod
    def from_names(
        cls, names: Iterable[str], lexicons: Mapping[str, Knowledge]
    ) -> tuple["WordFeatures", list[int]]:
        """Return the features with just these names, and the id of each."""
        named = [split_name(name) for name in names]
        templates = list(dict.fromkeys([parse("bias"), *(template for template, _ in named)]))
        last_column = max(attribute_named(name).column for template in templates for _, name in template)
        features = cls(templates, last_column and last_column + 1, lexicons)
        if features.unlearned:
            raise ValueError(
                "bins and ambiguity classes, such as tags, are learned by fit and cannot be set by hand"
            )
        places = []
        for template, values in named:
            family = _shifted(template, -template[0][0])
            tables = [features.tables[name] for _, name in family]
            ids = [table.find(value, grow=True) for table, value in zip(tables, values, strict=True)]
            joined = np.array(ids, np.int32).tobytes()
            key = features.tables[spell(family)].find(joined, grow=True) if len(ids) > 1 else ids[0]
            shifts = features.families[family]
            places.append((family, key * len(shifts) + shifts.index(template[0][0])))
        features.vocabulary = Strings(values[0] for template, values in named if template == parse("word"))
        starts = features._first_ids()
        return features, [starts[family] + rank for family, rank in places]

    def store(self, archive: Archive) -> None:
        archive.header |= {"templates": [spell(t) for t in self.templates], "columns": self.n_columns}
        put_strings(archive, "vocabulary", self.vocabulary)
        for name in self.attributes:
            put_strings(archive, f"keys/{name}", self.tables[name])
        for family in self.families:
            if len(family) > 1:
                archive.put(f"keys/{spell(family)}/parts", self._key_parts(family))
        for name, lexicon in self.lexicons.items():
            lexicon.store(archive, f"lexicons/{name}")

    @classmethod
    def restore(cls, archive: Archive) -> "WordFeatures":
        templates = [parse(text) for text in archive.strings("templates")]
        lexicons = {name: restore_lexicon(archive, name) for name in lexicons_read(templates)}
        features = cls(templates, archive.header["columns"], lexicons)
        features.vocabulary = get_strings(archive, "vocabulary")
        for name in features.attributes:
            table = features.tables[name] = get_strings(archive, f"keys/{name}")
            if tuple(map(table.raw, range(len(EDGES)))) != EDGES:
                raise ValueError(f"the values of {name} lack the sentence's edges")
        for family in features.families:
            if len(family) > 1:
                ids = range(max(len(features.tables[name]) for _, name in family))
                parts = archive.get(f"keys/{spell(family)}/parts", np.int32, None, len(family), within=ids)
                features.tables[spell(family)] = _conjunction_keys(parts)
        return features
