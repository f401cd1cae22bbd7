"""Files, to and from plain lists and arrays."""
