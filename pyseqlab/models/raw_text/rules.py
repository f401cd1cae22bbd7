"""A user's rules: phrases and regular expressions whose matches are spans, whatever the model says."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any
from unicodedata import normalize

from pyseqlab.limits import MAX_PHRASE_BYTES
from pyseqlab.models.raw_text._rules import Phrases, force
from pyseqlab.models.raw_text._runs import Runs
from pyseqlab.models.raw_text.reader import TextReader
from pyseqlab.spans import Span
from pyseqlab.text.characters import BYTE_ORDER_MARK, blank_marks

Rule = str | re.Pattern[str]
RulesByLabel = Mapping[str, Rule | Iterable[Rule]]

_FLAGS = re.ASCII | re.IGNORECASE | re.MULTILINE | re.DOTALL | re.VERBOSE


def check_rules(rules: RulesByLabel | None) -> dict[str, list[Rule]]:
    """Give the rules as a list for each label."""
    if rules is not None and not isinstance(rules, Mapping):
        raise TypeError(
            f"rules must be a dict from label to phrases and patterns, not {type(rules).__name__}"
        )
    checked: dict[str, list[Rule]] = {}
    for label, given in (rules or {}).items():
        if not isinstance(label, str) or not label.strip():
            raise TypeError(f"a rule's label must be a str that is not blank, not {label!r:.40}")
        if isinstance(given, Iterator):
            raise TypeError(
                f"the rules of {label} must be a list, not an iterator that can be read only once"
            )
        listed: list[Any] = (
            [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
        )
        for rule in listed:
            if not isinstance(rule.pattern if isinstance(rule, re.Pattern) else rule, str):
                raise TypeError(f"a rule of {label} must be a str or a compiled pattern, not {rule!r:.40}")
            if isinstance(rule, str) and len(rule) > MAX_PHRASE_BYTES:
                raise ValueError(f"a phrase of {label} passes the limit of {MAX_PHRASE_BYTES:,} characters")
        checked.setdefault(normalize("NFC", label), []).extend(
            sorted(listed, key=repr) if isinstance(given, set | frozenset) else listed
        )
    return checked


def rules_as_json(rules: RulesByLabel | None) -> dict[str, list[Any]] | None:
    """Spell each pattern as its text and its flags."""
    spelled = {
        label: [
            rule if isinstance(rule, str) else [rule.pattern, int(rule.flags & _FLAGS)] for rule in listed
        ]
        for label, listed in check_rules(rules).items()
    }
    return None if rules is None else spelled


def rules_from_json(spelled: dict[str, list[Any]]) -> dict[str, list[Rule]]:
    """Undo `rules_as_json`. Compiling a pattern runs no code."""
    try:
        return check_rules(
            {
                label: [
                    rule if isinstance(rule, str) else re.compile(rule[0], rule[1] & _FLAGS)
                    for rule in listed
                ]
                for label, listed in spelled.items()
            }
        )
    except re.error as error:
        raise ValueError(f"a rule is no regular expression: {error}") from None


class Rules:
    """These are the rules, ready to match the runs of one reader. A rule's number is that of its label."""

    def __init__(self, rules: RulesByLabel | None, reader: TextReader) -> None:
        checked = check_rules(rules)
        self.labels, self.phrases = list(checked), Phrases()
        self.patterns: list[tuple[re.Pattern[str], int]] = []
        for number, listed in enumerate(checked.values()):
            for rule in listed:
                if not isinstance(rule, str):
                    self.patterns.append((rule, number))
                    continue
                for form in (
                    [rule] if rule.isascii() else [normalize("NFC", rule), normalize("NFD", rule), rule]
                ):
                    self.phrases.add(reader.read(form, form), number)

    def _matches(self, runs: Runs, labels: Collection[str] | None) -> list[tuple[int, int, int]]:
        matches = self.phrases.find(runs) if self.labels else []
        if self.patterns:
            # A byte-order mark is a space, but `^` must match after one that begins the text or a line.
            text = blank_marks(runs.given.lstrip(BYTE_ORDER_MARK).replace("\n" + BYTE_ORDER_MARK, "\n\n"))
            shift = len(runs.given) - len(text)
            for pattern, number in self.patterns:
                matches += [(x.start() + shift, x.end() + shift, number) for x in pattern.finditer(text)]
        return matches if labels is None else [match for match in matches if self.labels[match[2]] in labels]

    def apply(self, runs: Runs, labels: Collection[str] | None) -> list[Span]:
        """Find the matches that win for these labels, and mark their runs so that decoding keeps to them."""
        return force(runs, matches, self.labels) if (matches := self._matches(runs, labels)) else []

    def find_all(self, runs: Runs, labels: Collection[str] | None) -> list[Span]:
        """Find every match for these labels, also those that overlap."""
        spans = (Span(a, b, self.labels[k], runs.given[a:b], 1.0) for a, b, k in self._matches(runs, labels))
        return [span for span in spans if span.text.strip()]
