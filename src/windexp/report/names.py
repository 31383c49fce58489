"""Methods in words. A user's own model keeps the name that the user gave it."""

import re

from windexp.models.methods import BLEND, CHAMPION, CLIMATOLOGY, LIGHTGBM, PERSISTENCE, RAW, SELECTED
from windexp.report.words import listed

METHODS = {
    SELECTED: "the selected model",
    CHAMPION: "the current champion",
    BLEND: "the best blend",
    RAW: "the raw forecast",
    PERSISTENCE: "persistence",
    CLIMATOLOGY: "climatology",
    LIGHTGBM: "LightGBM trees",
    "raw_rescaled": "the rescaled raw forecast",
    "raw_ensemble": "the raw ensemble",
    "verified_ratio": "the raw forecast, by its recent ratio",
    "emos": "EMOS regression",
    "ridge": "ridge regression",
    "mlp": "the dense network",
    "bigru": "the GRU network",
    "bilstm": "the LSTM network",
    "bigru_attention": "the GRU network with attention",
    "sequence_control": "the GRU network without history",
    "terrain": "the terrain network",
    "terrain_pretrained": "the pre-trained terrain network",
    "no_terrain": "the network without terrain",
}
# A name starts a label or follows a plus. What stands in brackets after it are settings.
NAME = re.compile(r"(?:^|(?<= \+ ))[\w.-]+")


def in_sentence(label: str) -> str:
    """Of a method, a candidate such as `ridge (penalty=1)`, or a blend such as `mlp + ridge`."""
    named = NAME.sub(lambda name: METHODS.get(name[0], name[0]), label)
    parts = named.split(" + ")
    return f"a blend of {listed(parts)}" if len(parts) > 1 else named


def heading(label: str) -> str:
    """The same for a table or a chart."""
    named = NAME.sub(lambda name: METHODS[name[0]].removeprefix("the ") if name[0] in METHODS else name[0], label)
    return named if label.split(" ")[0] not in METHODS else named[0].upper() + named[1:]
