"""This package reads files into plain lists and arrays, and writes labels back into them."""
