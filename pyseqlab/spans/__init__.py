"""Span labels such as `B-PER`: their schemes, the chunks they spell and the sequences they allow.

A label has a role (Begin, Inside, End, Single or Outside) and a type. A chunk is a span of tokens, as
conlleval reads it from the labels. A stray is a label whose role is not the one that the scheme gives to its
place in its chunk. A foreign label, such as `0` or `X`, is no span label at all. A tag that is not a string
is a partial label: it is unknown, so it is neither evidence nor a fault.
"""

from pyseqlab.spans.chunks import Chunk as Chunk
from pyseqlab.spans.chunks import Chunks as Chunks
from pyseqlab.spans.chunks import Offsets as Offsets
from pyseqlab.spans.chunks import Span as Span
from pyseqlab.spans.chunks import TagRows as TagRows
from pyseqlab.spans.chunks import distinct_labels as distinct_labels
from pyseqlab.spans.chunks import find_spans as find_spans
from pyseqlab.spans.inference import find_faults as find_faults
from pyseqlab.spans.inference import infer_scheme as infer_scheme
from pyseqlab.spans.inference import repair as repair
from pyseqlab.spans.inference import scheme_of_labels as scheme_of_labels
from pyseqlab.spans.schemes import SCHEMES as SCHEMES
from pyseqlab.spans.schemes import are_bare as are_bare
from pyseqlab.spans.schemes import check_span_labels as check_span_labels
from pyseqlab.spans.schemes import in_every_role as in_every_role
from pyseqlab.spans.schemes import is_span_label as is_span_label
from pyseqlab.spans.schemes import role_and_type as role_and_type
from pyseqlab.spans.schemes import roles_and_types as roles_and_types
from pyseqlab.spans.schemes import scheme_named as scheme_named
from pyseqlab.spans.schemes import scheme_tables as scheme_tables
from pyseqlab.spans.schemes import span_constraints as span_constraints
