"""The stated limits. Each sits above real use, and input past it is refused at once."""

MAX_LABELS = 8192
"""A model may have this many labels, when its dense transition table takes 512 MB."""

MAX_TOKEN_LENGTH = 100_000
"""One token may have this many characters."""

MAX_SENTENCE_LENGTH = 10_000_000
"""A tagger takes this many tokens in one sentence."""

MAX_SENTENCE_CELLS = 500_000_000
"""A sentence's tokens times a tagger's labels may come to this, when the emission table takes 4 GB."""

MAX_EXPECTED_COUNTS = 100_000_000
"""In Baum-Welch, distinct words times labels may come to this, when it takes about 7 GB."""

MAX_MODEL_BYTES = 8 * 2**30
"""The arrays of one model file may take this many bytes once they are unpacked."""

MAX_RECORD_BYTES = 2**30
"""One sentence or document in a file may take this many bytes."""

MAX_COLUMNS = 1024
"""A tagged file may have this many columns, and records this many keys."""

MAX_TEMPLATES = 2000
"""One model may have this many feature templates."""

MAX_INPUT_COLUMNS = 64
"""One token may have this many input columns."""

MAX_PHRASE_BYTES = 2000
"""One entry of a word list may take this many bytes of UTF-8."""

MAX_ENUMERATED_PATHS = 20_000_000
"""`exhaustive` scores up to this many paths, K ** T, whose scores take 160 MB."""

MAX_NBEST_CELLS = 100_000_000
"""In `nbest`, positions times labels, and positions times paths, may each come to this, or 3 GB."""

MAX_SAMPLED_LABELS = 250_000_000
"""In `sample`, positions times paths may come to this, when they take 3 GB."""

MAX_NESTING = 32
"""Hand-made features, YAML, and the objects around a record's spans may be nested this deep."""

MAX_MAGNITUDE = 1e100
"""A hand-made feature's value, or its weight, may be this large. Sums of their products cannot overflow."""

MAX_TEXT_LENGTH = 100_000_000
"""One raw text may have this many characters."""


def check_sentence_cells(index: int, n_tokens: int, n_labels: int) -> None:
    if n_tokens * n_labels > MAX_SENTENCE_CELLS:
        raise ValueError(
            f"sentence {index} has {n_tokens:,} tokens, and with {n_labels:,} labels the "
            f"limit is {MAX_SENTENCE_CELLS // n_labels:,}; split it"
        )


def check_text_length(length: int, *, name: str = "the text") -> None:
    if length > MAX_TEXT_LENGTH:
        raise ValueError(f"{name} has {length:,} characters, and the limit is {MAX_TEXT_LENGTH:,}; split it")
