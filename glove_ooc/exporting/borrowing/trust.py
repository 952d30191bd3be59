"""How far each word's own vector can be trusted, which follows from its count."""

import numpy as np

from glove_ooc.model.reader import Model
from glove_ooc.native import Array
from glove_ooc.vectors.model_source import has_counts

_USUAL_COUNT = 20


class Trust:
    """A model's word counts, but 0 for a word in no pair. If it has none, all words count alike."""

    def __init__(self, model: Model) -> None:
        self._model, self._known = model, has_counts(model)

    def counts(self, start: int, stop: int) -> Array:
        counts = self._model.vocabulary(start, stop).counts
        paired = ~self._model.unpaired(range(start, start + len(counts)))
        return np.asarray(paired * (counts if self._known else counts + _USUAL_COUNT))
