"""The terrain as the wind meets it: along rays from the point, turned to the forecast's direction."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from windexp.data.terrain.patches import CENTRE, SCALES, SIZE, Patches

RINGS = np.array([1, 2, 3, 4, 6, 8, 11, 16])  # cells from the point
SECTORS = 16  # clockwise from north
RAYS = 8  # that a network reads, clockwise from upwind
HEIGHT, SLOPE, *_ = CHANNELS = ("relative height", "slope", "sea", "surface model")
NEAR, MIDDLE, FAR = slice(0, 2), slice(2, 5), slice(5, 8)
BANDS = {"near": NEAR, "middle": MIDDLE, "far": FAR}
SHIFT_CELLS = 10


@cache
def _sampler() -> np.ndarray:
    """Weights [cell, sector and ring]: each is the mean of three bilinear samples across its sector."""
    angle = 2 * np.pi * (np.arange(SECTORS)[:, None, None] + np.array([-1, 0, 1]) / 3) / SECTORS
    offsets = (-np.cos(angle) * RINGS[:, None], np.sin(angle) * RINGS[:, None])
    rows, columns = (np.maximum(1 - np.abs(CENTRE + offset[..., None] - np.arange(SIZE)), 0) for offset in offsets)
    return (np.einsum("srky,srkx->yxsr", rows, columns) / 3).reshape(SIZE * SIZE, -1).astype(np.float32)


def _on_rays(layers: np.ndarray, cell_metres: tuple[float, float]) -> np.ndarray:
    """From patch layers to [channel, point, sector, scale, ring]."""
    height = layers[:, :, 0]
    slope = np.hypot(*np.gradient(height, axis=(-2, -1))) / np.array(cell_metres, np.float32)[:, None, None]
    channels = np.stack([height, slope, *np.moveaxis(layers[:, :, 1:], 2, 0)])
    sampled = channels.reshape(-1, SIZE * SIZE) @ _sampler()
    return np.ascontiguousarray(sampled.reshape(*channels.shape[:3], SECTORS, len(RINGS)).swapaxes(2, 3))


def towards(table: np.ndarray, station: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Rows of a table [station, sector, ...] in directions given in degrees, between its two nearest sectors."""
    position = direction * SECTORS / 360
    sector, by_sector = np.floor(position).astype(int), table.reshape(-1, *table.shape[2:])
    left, right = (by_sector.take(station * SECTORS + (sector + step) % SECTORS, axis=0) for step in (0, 1))
    part = position - sector
    return left + (right - left) * part.astype(np.float32).reshape(*part.shape, *[1] * (table.ndim - 2))


class Relief:
    """The terrain of all stations."""

    def __init__(self, patches: Patches, elevation: np.ndarray) -> None:
        self.patches, self.above_ground = patches, (elevation - patches.ground).astype(np.float32)
        self.channels = CHANNELS if patches.has_surface else CHANNELS[:-1]
        self.rays = _on_rays(patches.layers, patches.cell_metres)
        self.rays[0] -= self.above_ground[:, None, None, None]
        self.metres = (np.outer(patches.cell_metres, RINGS)).astype(np.float32)

    @cached_property
    def descriptors(self) -> dict[str, tuple[list[str], np.ndarray]]:
        """By channel: names, and values [station, sector, descriptor] for a wind from that sector."""
        columns: dict[str, dict[str, np.ndarray]] = {channel: {} for channel in self.channels}
        for index, scale in enumerate(SCALES):
            height, metres = self.rays[0, :, :, index], self.metres[index]
            descriptors = _height_descriptors(height, metres)
            columns[HEIGHT] |= {f"terrain:height:{scale}:{name}": values for name, values in descriptors.items()}
            along = (height[..., 0] - np.roll(height[..., 0], SECTORS // 2, axis=1)) / (2 * metres[0])
            columns[SLOPE] |= {f"terrain:slope:{scale}:along": along}
            columns[SLOPE] |= {f"terrain:slope:{scale}:across": np.abs(np.roll(along, SECTORS // 4, axis=1))}
            for channel, rays in zip(self.channels[1:], self.rays[1:, :, :, index], strict=True):
                for band, rings in BANDS.items():
                    name, mean = f"terrain:{channel.split()[0]}:{scale}:{band}", rays[..., rings].mean(axis=-1)
                    columns[channel] |= {name: _all_round(mean), f"{name}:upwind": _widened(mean)}
        return {
            channel: (list(descriptors), np.stack(list(descriptors.values()), axis=-1))
            for channel, descriptors in columns.items()
        }

    def shifted_rays(self, stations: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        """Rays around random points near these stations, with the patches mirrored at their edges."""
        shift = random.integers(-SHIFT_CELLS, SHIFT_CELLS + 1, (2, count, 1))
        rows, columns = SIZE - 1 - np.abs(SIZE - 1 - np.abs(np.arange(SIZE) + shift))
        layers = self.patches.layers[
            random.choice(stations, count)[:, None, None], ..., rows[..., None], columns[:, None]
        ]
        layers = np.moveaxis(layers, (1, 2), (3, 4)).copy()
        layers[:, :, 0] -= layers[:, :, 0, CENTRE, CENTRE, None, None]
        return _on_rays(layers, self.patches.cell_metres)

    def for_network(self, rays: np.ndarray) -> np.ndarray:
        """Heights as angles, and heavy tails drawn in."""
        gains = np.stack([20 / self.metres, *(np.full_like(self.metres, gain) for gain in (20, 1, 0.2))])
        return np.arcsinh(rays * gains[: len(rays), None, None])

    @cached_property
    def network_rays(self) -> np.ndarray:
        return self.for_network(self.rays)


def _all_round(values: np.ndarray) -> np.ndarray:
    return np.broadcast_to(values.mean(axis=1, keepdims=True), values.shape)


def _widened(values: np.ndarray) -> np.ndarray:
    """A forecast's direction is not exact."""
    return (np.roll(values, 1, axis=1) + values + np.roll(values, -1, axis=1)) / 3


def _height_descriptors(height: np.ndarray, metres: np.ndarray) -> dict[str, np.ndarray]:
    """Relative height, and the steepest angle up to the horizon: Winstral, Elder and Davis (2002)."""
    columns: dict[str, np.ndarray] = {}
    for band, rings in BANDS.items():
        angle = np.arcsinh(20 * height / metres)
        horizon = _widened(angle[..., : rings.stop].max(axis=-1))
        columns |= {
            band: -_all_round(angle[..., rings].mean(axis=-1)),
            f"{band}:horizon": _all_round(horizon),
            f"{band}:upwind": horizon,
            f"{band}:downwind": np.roll(horizon, SECTORS // 2, axis=1),
            f"{band}:sides": (np.roll(horizon, SECTORS // 4, axis=1) + np.roll(horizon, -SECTORS // 4, axis=1)) / 2,
        }
    return columns


@dataclass(frozen=True)
class Rays:
    """The terrain of each row, as positions in one shared array rather than as copies."""

    relief: Relief
    station: np.ndarray  # [row, channel]
    direction: np.ndarray

    def __getitem__(self, which: np.ndarray | slice) -> Rays:
        return Rays(self.relief, self.station[which], self.direction[which])

    def arrays(self) -> list[np.ndarray]:
        """One array [row, ray, channel and scale and ring]."""
        directions = self.direction[:, None] + np.arange(RAYS) * 360 / RAYS
        tables = zip(self.relief.network_rays, self.station.T, strict=True)
        values = np.stack([towards(table, station[:, None], directions) for table, station in tables], axis=2)
        return [values.reshape(len(values), RAYS, -1)]

    def typical(self) -> np.ndarray:
        return flattened(self.relief.network_rays[:, np.unique(self.station)]).reshape(-1, self.width)

    @property
    def width(self) -> int:
        return len(self.relief.channels) * len(SCALES) * len(RINGS)

    @property
    def batch_groups(self) -> np.ndarray:
        return np.arange(len(self.station))


def flattened(rays: np.ndarray) -> np.ndarray:
    """From [channel, point, sector, scale, ring] to [point, sector, channel and scale and ring]."""
    return np.moveaxis(rays, 0, 2).reshape(*rays.shape[1:3], -1)
