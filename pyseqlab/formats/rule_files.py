"""Read an extractor's rules from a table of labels and phrases, or from JSON."""

import re
from collections.abc import Iterator
from typing import Any

from pyseqlab.formats._rows import split_rows
from pyseqlab.formats.layout import UNCLOSED_QUOTE
from pyseqlab.formats.records.containers import decode_json
from pyseqlab.formats.sample import filled_width
from pyseqlab.formats.text_input import TextStream, open_text
from pyseqlab.storage.atomic import PathLike

_BETWEEN_SLASHES = re.compile(r"/(.+)/([aimsxgu]*)", re.DOTALL)
_START_OF_OBJECT = re.compile("{")
_RULE_KEYS = ("pattern", "phrase", "text", "rule", "regex")


def read_rules(path: PathLike, *, encoding: str = "utf-8") -> dict[str, list[str | re.Pattern[str]]]:
    """Read the phrases of each label. One between slashes, such as `/id-\\d+/i`, is a regular expression."""
    rules: dict[str, list[str | re.Pattern[str]]] = {}
    with open_text(path, encoding) as stream:
        for place, label, rule in _listed(stream):
            if isinstance(rule, dict) and isinstance(rule.get("regex"), str):
                rule = f"/{rule['regex']}/"
            if not (isinstance(label, str) and isinstance(rule, str) and label.strip() and rule.strip()):
                raise ValueError(f"{place}: a rule is a label with a phrase, or with a /regular expression/")
            try:
                found = _BETWEEN_SLASHES.fullmatch(rule := rule.strip())
                compiled = re.compile(found[1], _flags(found[2])) if found else rule
            except (re.error, RecursionError, OverflowError) as error:
                raise ValueError(f"{place}: {rule!r:.60} is no regular expression: {error}") from None
            rules.setdefault(label.strip(), []).append(compiled)
    if not rules:
        raise ValueError(f"{path}: the file has no rules: write a label, a tab and a phrase on each line")
    return rules


def _flags(letters: str) -> int:
    """Read a pattern's flags. JavaScript's g and u ask for what Python does anyway."""
    return sum(re.RegexFlag[letter.upper()] for letter in set(letters) - set("gu"))


def _listed(stream: TextStream) -> Iterator[tuple[str, Any, Any]]:
    """Yield the place, the label and the phrase of each rule."""
    text, at = (data := b"".join(stream.blocks())).decode(), 0
    is_json = text.lstrip("\ufeff \t\r\n").startswith(("{", "["))
    while is_json and (start := _START_OF_OBJECT.search(text, at)):
        try:
            fields, at = decode_json(text, start.start())
        except ValueError as error:
            raise stream.fault(None, f"this is not JSON ({error}): correct it") from None
        if "label" in fields:  # This is how spaCy's EntityRuler has them.
            key = next((key for key in _RULE_KEYS if key in fields), "")
            fields = {str(fields["label"]): [fields if key == "regex" else fields.get(key)]}
        for label, rules in fields.items():
            yield from (
                (f"{stream.name}, {label}", label, x) for x in (rules if type(rules) is list else [rules])
            )
    if not is_json:
        separator = "," if stream.suffix == ".csv" else "\t"
        split, used, last = split_rows(data, separator, stream.newline, 1, quoted=separator == ",")
        if used < len(data):
            raise stream.fault(last, UNCLOSED_QUOTE)
        rows = [(line, cells) for line, cells, _ in split if filled_width(cells) and cells[0][:1] != "#"]
        names = [cell.strip().lower() for cell in rows[0][1]] if rows else []
        key = next((key for key in _RULE_KEYS if key in names), "") if "label" in names else ""
        for line, cells in rows[bool(key) :]:
            if filled_width(cells) > (len(names) if key else 2):
                raise stream.fault(
                    line, "a rule has two cells: quote any separator, or add a header `label,pattern`"
                )
            fields = dict(zip(names if key else ("label", ""), cells, strict=False))
            yield (
                f"{stream.name}, line {line}",
                fields.get("label"),
                fields if key == "regex" else fields.get(key),
            )
