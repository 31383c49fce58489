"""The terrain around a point as two square patches, fine and wide, and their stored form.

They travel as one text column of the stations table, so a snapshot and a registered model need no raster.
"""

import base64
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

COLUMN = "terrain_patches"
SIZE = 33  # cells along a side. The point is the middle one, and north is up.
CENTRE = SIZE // 2
SCALES = ("fine", "wide")
FORMAT = 1
HEADER = 4  # the format, the two cell sizes and the ground's elevation


@dataclass(frozen=True)
class Patches:
    cell_metres: tuple[float, float]
    ground: np.ndarray  # [point]: the elevation at the point
    # [point, scale, layer, y, x]. Layers: height above `ground`, share of sea and, if given, height of the surface.
    layers: np.ndarray

    @property
    def has_surface(self) -> bool:
        return self.layers.shape[2] > 2

    def encoded(self) -> list[str]:
        headers = (np.array([FORMAT, *self.cell_metres, ground], "<f4") for ground in self.ground)
        return [
            base64.b64encode(header.tobytes() + layers.tobytes()).decode()
            for header, layers in zip(headers, self.layers.astype("<f2"), strict=True)
        ]

    @classmethod
    def decoded(cls, texts: Iterable[str]) -> Patches:
        blobs = np.stack([np.frombuffer(base64.b64decode(text), np.uint8) for text in texts])
        header, layers = blobs[:, : 4 * HEADER].view("<f4"), blobs[:, 4 * HEADER :].view("<f2")
        fine, wide = header[0, 1:3].tolist()
        return cls((fine, wide), header[:, 3], layers.astype(np.float32).reshape(len(blobs), 2, -1, SIZE, SIZE))


def ground_of(texts: Iterable[str]) -> np.ndarray:
    """Without decoding the patches."""
    return np.array([np.frombuffer(base64.b64decode(text[: 8 * HEADER]), "<f4")[HEADER - 1] for text in texts])
