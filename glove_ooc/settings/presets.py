"""Presets: tested values of the options for a kind of data.

A preset's values stand where an option is left out. Each stage stores the preset's name beside the values
that it used, so the next stage can take the same preset, and stored work outlives a change of the values.
"""

from collections.abc import Mapping
from typing import Any, Literal

from glove_ooc.settings.declaration import Settings, option

_ITEMS = {
    "min_count": 1,
    "relative": True,
    "unseen_weight": 25.0,
    "center_power": 0.0,
    "whiten": 0.5,
    "smooth": True,
    "smooth_fade": 500.0,
    "smooth_power": 0.75,
    "smooth_map": False,
}

PRESETS: Mapping[str, Mapping[str, Any]] = {
    "words": {
        "tokenizer": "words",
        "lowercase": True,
        "window": 30,
        "subsample": 3e-4,
        "x_max": 40.0,
        "epochs": 8,
        "unseen_weight": 3.0,
        "smooth": True,
        "smooth_weight": 0.8,
        "smooth_power": 0.25,
        "whiten": 0.6,
        "center_power": 1.0,
    },
    "sessions": {
        **_ITEMS,
        "epochs": 25,
        "x_max": 5.0,
        "smooth_steps": 3,
        "smooth_weight": 0.5,
        "popularity": 0.05,
    },
    "baskets": {**_ITEMS, "unordered": True, "epochs": 10, "x_max": 20.0, "popularity": 0.1},
}


class PresetSettings(Settings, stage="Preset"):
    preset: Literal["words", "sessions", "baskets", "none"] | None = option(
        None,
        "Tested settings for this kind of data. An option that you give wins.",
        shown="that of the counts or model; sessions or baskets for an event log; else none",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.preset == "none":
            object.__setattr__(self, "preset", None)
