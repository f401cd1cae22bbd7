"""Fill a record for each text: one value for some labels, and a list for the others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from pyseqlab.metrics import value_key
from pyseqlab.models.fitted import Scores
from pyseqlab.models.raw_text.emissions import FieldKinds
from pyseqlab.models.raw_text.finder import Finder
from pyseqlab.spans import Span
from pyseqlab.text.characters import single_spaced

Parsed = dict[str, str | list[str]]

SETTLED = 0.7
"""The one value that was found for a label is taken without a look at others if it is this sure."""

FAINT = 0.05
"""A span is no candidate below this share of the chance of the likeliest start in its segment."""


def parse(finder: Finder, texts: list[str], labels: Iterable[str] | None, n_jobs: int | None) -> list[Parsed]:
    """Give each label with one value the one whose spans are likeliest together, and the others a list."""
    wanted, model = finder.wanted(labels), finder.model
    single, required, _ = model.emissions.fields if model else FieldKinds()
    listed = [x for x in finder.labels if x not in single and (wanted is None or x in wanted)]
    required = required if wanted is None else required & wanted
    records: list[Parsed] = []
    unsettled: dict[int, list[str]] = {}
    for index, spans in enumerate(finder.find(finder.read(texts), n_jobs, labels=wanted)):
        found: dict[str, list[Span]] = {}
        for span in spans:
            found.setdefault(span[2], []).append(span)
        record: Parsed = {label: [] for label in listed}
        records.append(record)
        for label, own in found.items():
            if label in single:
                record[label] = _likeliest([x[3:] for x in own]) if own[1:] else single_spaced(own[0][3])
            else:
                record[label] = list(dict.fromkeys([single_spaced(span[3]) for span in own]))
        if doubtful := [label for label in required if not _is_settled(found.get(label, []))]:
            unsettled[index] = doubtful
    candidates = defaultdict(list)
    for index, label, value, chance in _candidates(finder, texts, unsettled, wanted, n_jobs):
        candidates[index, label].append((value, chance))
    for (index, label), own_candidates in sorted(candidates.items()):
        records[index][label] = _likeliest(own_candidates)
    return records


def _is_settled(spans: list[Span]) -> bool:
    surest = max([span.confidence or 0 for span in spans], default=0)
    return surest == 1 or (surest >= SETTLED and all(span.text == spans[0].text for span in spans))


def _likeliest(candidates: Iterable[tuple[str, float | None]]) -> str:
    """Choose the value with the greatest sum of chances."""
    sums: dict[str, float] = defaultdict(float)
    spellings: dict[str, str] = {}
    for value, chance in candidates:
        spellings.setdefault(key := value_key(value), value)
        sums[key] += chance or 0
    return single_spaced(spellings[max(sums, key=sums.__getitem__)])


def _candidates(
    finder: Finder,
    texts: list[str],
    unsettled: dict[int, list[str]],
    wanted: frozenset[str] | None,
    n_jobs: int | None,
) -> Iterator[tuple[int, str, str, float]]:
    """Yield (text number, label, value, chance) for the spans that may hold the unsettled labels' values."""
    indices = list(unsettled)
    blocks = finder.blocks(finder.read([texts[i] for i in indices]), [], wanted, n_jobs)
    for (owners, segments), model in ((block, layer) for block in blocks for layer in finder.layers):
        types, allowed = model.emissions.types, finder.constraints(model, wanted)
        columns = {
            name: [model.labels.index(f"{role}-{k}") for role in "BIES"] for k, name in enumerate(types)
        }
        for marginals, first, starts in model.map_posteriors(
            lambda *x: x, segments, allowed=allowed, n_jobs=n_jobs
        ):
            for number, (top, bottom) in enumerate(pairwise(starts), first):
                index, segment = indices[owners[number]], segments[number]
                for label in filter(columns.__contains__, unsettled[index]):
                    for a, b, chance in _likely_spans(marginals[top:bottom, columns[label]]):
                        yield index, label, segment.text(a, b), chance


def _likely_spans(roles: Scores) -> Iterator[tuple[int, int, float]]:
    """Yield (first run, stop, chance) of one type's likely spans, given the marginals of B, I, E and S.

    A span that has reached a run ends there with the chance E / (I + E), wherever it began.
    """
    B, I, E, S = roles.T.tolist()  # noqa: E741
    least = FAINT * max(max(B), max(S))
    for first, (chance, alone) in enumerate(zip(B, S, strict=True)):
        if alone >= least:
            yield first, first + 1, alone
        for t in range(first + 1, len(B)) if chance > least else ():
            ends = chance * E[t] / (I[t] + E[t] or 1)
            if ends > FAINT * least:
                yield first, t + 1, ends
            if (chance := chance - ends) < least:
                break
