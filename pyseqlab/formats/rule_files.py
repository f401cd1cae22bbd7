"""Read an extractor's rules from a table of labels and phrases, or from JSON."""

import re
from collections.abc import Iterator
from typing import Any

from pyseqlab.formats._rows import split_rows
from pyseqlab.formats.records.containers import decode_json
from pyseqlab.formats.text_input import PathLike, TextStream, open_text

_BETWEEN_SLASHES = re.compile(r"/(.+)/([aimsx]*)", re.DOTALL)
_START_OF_OBJECT = re.compile("{")
_RULE_KEYS = ("pattern", "phrase", "text", "regex")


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
                compiled = re.compile(f"(?{found[2]}){found[1]}" if found[2] else found[1]) if found else rule
            except (re.error, RecursionError, OverflowError) as error:
                raise ValueError(f"{place}: {rule!r:.60} is no regular expression: {error}") from None
            rules.setdefault(label.strip(), []).append(compiled)
    if not rules:
        raise ValueError(f"{path}: the file has no rules: write a label, a tab and a phrase on each line")
    return rules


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
        rows, used, last = split_rows(data, separator, stream.newline, 1, quoted=separator == ",")
        for line, (label, *rest), _ in [*rows, *([(last, ["?"], [])] if used < len(data) else [])]:
            is_header = label.lower() == "label" and "".join(rest).strip().lower() in (*_RULE_KEYS, "rule")
            if "".join([label, *rest]).strip() and not label.startswith("#") and not is_header:
                yield f"{stream.name}, line {line}", label, separator.join(rest).rstrip(separator)
