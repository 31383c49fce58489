"""Requests to Open-Meteo for one weather model at one station, and in the cells around it."""

import logging
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import pandas as pd
import requests

from windexp.data.places import CELL_VARIABLES, CELLS, METRES_PER_DEGREE
from windexp.data.providers.http import Client, Refused
from windexp.data.readers.previous_runs import VARIABLES, nearest_level
from windexp.errors import WindexpError

log = logging.getLogger(__name__)

FINAL_AFTER = pd.Timedelta(days=2)

Parser = Callable[[requests.Response], pd.DataFrame]


class NotCovered(WindexpError):
    """The place is outside the weather model's domain."""


@dataclass
class Point:
    client: Client
    url: str
    model: str
    station: pd.Series
    cells_km: float | None
    cells_outside: set[str] = field(default_factory=set)

    def variables(self, levels: Iterable[int]) -> list[str]:
        level = nearest_level(levels, self.station.height)
        speeds = sorted({10, level, nearest_level(levels, 100)})
        return [*(f"wind_speed_{metres}m" for metres in speeds), f"wind_direction_{level}m", *VARIABLES]

    def ask(self, columns: list[str], query: dict[str, str], days: int, parse: Parser) -> pd.DataFrame:
        """At the station, unless the query names another place. `days` is the length of the answer."""
        common = {"models": self.model, "wind_speed_unit": "ms", "timezone": "GMT", "hourly": ",".join(columns)}
        common |= {"apikey": self.client.secret} if self.client.secret else {}
        place = {"latitude": self.station.latitude, "longitude": self.station.longitude, "cell_selection": "land"}
        cost = max(1, len(columns) / 10 * max(1, days / 14))
        try:
            return self.client.get(self.url, parse, common | place | query, cost=cost)
        except Refused as refusal:
            if "location" in str(refusal).lower():
                raise NotCovered(str(refusal)) from None
            raise

    def with_cells(self, columns: list[str], query: dict[str, str], days: int, parse: Parser) -> pd.DataFrame:
        """The forecast at the station and, as further columns, the speed and pressure in the cells around it."""
        rows = self.ask(columns, query, days, parse)
        if rows.empty:
            return rows
        columns = [column for column in columns if column.startswith(CELL_VARIABLES)]
        for name, place in self._cells().items():
            try:
                cell = self.ask(columns, query | place, days, parse)
            except NotCovered:
                log.warning(
                    f"{self.model} does not cover the cell {name} of {self.station.station}, which stays empty."
                )
                self.cells_outside.add(name)
                continue
            if len(cell):
                values = cell.set_index(["init_time", "valid_time"]).filter(CELL_VARIABLES).add_suffix(f"_cell_{name}")
                rows = rows.join(values, on=["init_time", "valid_time"])
        return rows

    def _cells(self) -> dict[str, dict[str, str]]:
        if self.cells_km is None:
            return {}
        tall = 1000 * self.cells_km / METRES_PER_DEGREE
        wide = tall / math.cos(math.radians(self.station.latitude))
        return {
            name: {
                "latitude": str(self.station.latitude + north * tall),
                "longitude": str((self.station.longitude + east * wide + 180) % 360 - 180),
                "cell_selection": "nearest",
            }
            for name, (north, east) in CELLS.items()
            if name not in self.cells_outside and abs(self.station.latitude + north * tall) <= 90
        }
