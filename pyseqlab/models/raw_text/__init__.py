"""Raw text in: spans with character offsets, and tagged words, out."""
