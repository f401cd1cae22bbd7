"""UTF-8, interned strings, the spelling of words, punctuation and the scanner."""
