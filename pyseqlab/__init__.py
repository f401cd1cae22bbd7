"""Fast, exact sequence labelling on an ordinary CPU."""

from pyseqlab.formats.tagged import read_tagged as read_tagged
from pyseqlab.metrics import span_f1 as span_f1
from pyseqlab.spans import span_constraints as span_constraints
