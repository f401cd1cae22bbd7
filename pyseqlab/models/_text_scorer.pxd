from libc.stdint cimport int64_t

from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab.models._linear cimport FeatureScorer


cdef inline void score_document(
    FeatureScorer scorer, const double[::1] floor, FeatureBatch batch, Py_ssize_t index, double* scores
) noexcept nogil:
    """Add up the weights of a document's features. Each but the bias also adds `floor`, unless it is None."""
    cdef const int64_t* ends = <int64_t*>batch.ends.data + index
    cdef Py_ssize_t k
    scorer.score(batch, index, scores)
    if floor is not None:
        for k in range(floor.shape[0]):
            scores[k] += (ends[1] - ends[0] - 1) * floor[k]
