"""The options of `embed`: how the vectors of a document's words become one."""

from typing import Literal

from glove_ooc.settings.declaration import Settings, option


class EmbedSettings(Settings, stage="Embedding"):
    word_weights: Literal["frequency", "equal"] = option("frequency", "Whether frequent words weigh less.")
    unknown: Literal["skip", "spelling"] | None = option(
        None, "What an unknown word adds.", shown="spelling if the .gvt has n-grams"
    )
    unit_length: bool = option(False, "Scale each document's vector to length 1.")
