"""The stated limits. Each sits above real use, and input past it is refused at once."""

MAX_LABELS = 8192
"""The transition table is dense: at this size it takes 512 MB."""

MAX_TOKEN_LENGTH = 100_000
"""Characters in one token."""

MAX_SENTENCE_LENGTH = 10_000_000
"""Tokens in one sentence given to a tagger."""

MAX_SENTENCE_CELLS = 500_000_000
"""Tokens times labels in one sentence given to a tagger: its emission table takes 4 GB."""

MAX_EXPECTED_COUNTS = 100_000_000
"""Distinct words times labels in Baum-Welch, which then takes about 7 GB."""

MAX_MODEL_BYTES = 8 * 2**30
"""The arrays of one model file, unpacked."""

MAX_RECORD_BYTES = 2**30
"""One sentence or document in a file."""

MAX_COLUMNS = 1024
"""Columns in a tagged file."""

MAX_TEMPLATES = 2000
"""Feature templates in one model."""

MAX_INPUT_COLUMNS = 64
"""Input columns in one token."""

MAX_PHRASE_BYTES = 2000
"""One entry of a word list, in UTF-8."""

MAX_ENUMERATED_PATHS = 20_000_000
"""Paths that `exhaustive` scores, K ** T: their scores take 160 MB."""

MAX_NBEST_CELLS = 100_000_000
"""Positions times labels, and positions times paths, in one call of `nbest`: each takes up to 3 GB."""

MAX_SAMPLED_LABELS = 250_000_000
"""Positions times paths in one call of `sample`: they take 3 GB."""

MAX_FEATURE_DEPTH = 32
"""Dicts within dicts in one token of hand-made features."""

MAX_MAGNITUDE = 1e100
"""A hand-made feature's value, or a weight that it meets. Sums of their products cannot overflow."""

MAX_TEXT_LENGTH = 100_000_000
"""Characters in one raw text."""


def check_sentence_cells(index: int, n_tokens: int, n_labels: int) -> None:
    if n_tokens * n_labels > MAX_SENTENCE_CELLS:
        raise ValueError(
            f"sentence {index} has {n_tokens:,} tokens, and with {n_labels:,} labels the "
            f"limit is {MAX_SENTENCE_CELLS // n_labels:,}; split it"
        )


def check_text_length(length: int) -> None:
    if length > MAX_TEXT_LENGTH:
        raise ValueError(
            f"the text has {length:,} characters, and the limit is {MAX_TEXT_LENGTH:,}; split it"
        )
