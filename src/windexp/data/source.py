"""Where a site's tables come from."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from pydantic import BaseModel, ConfigDict

from windexp.data.tables import Tables
from windexp.data.terrain.elevation import Terrain


class Source(BaseModel, ABC):
    """A reader. Its fields are the keys of its YAML file in conf/site."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    simulated: ClassVar[bool] = False
    fetches: ClassVar[bool] = False
    # Settings that say where the data is or how far it goes. Changing any other one makes it different data.
    locating_settings: ClassVar[set[str]] = set()

    @abstractmethod
    def read(self) -> Tables: ...

    @abstractmethod
    def default_name(self) -> str: ...

    @property
    def credits(self) -> tuple[str, ...]:
        return ()

    @property
    def local_timezone(self) -> str | None:
        """The zone of the source's own times, if it is not UTC."""
        return None

    def location(self) -> Path | None:
        """The folder that the site is named after, if it is. Folders elsewhere may have the same name."""
        return None

    def rasters(self) -> Terrain | None:
        return None

    def with_terrain(self, tables: Tables) -> Tables:
        terrain = self.rasters()
        return terrain.added_to(tables) if terrain else tables

    def fetch_terrain(self) -> bool:
        """Download elevation tiles unless the site has a raster of its own. Returns whether it uses such tiles."""
        return False

    def fetch(self, delay_hours: float) -> None:
        """Download what is new. Most sources have nothing to download."""
        return

    def needs_fetch(self) -> bool:
        return False

    def now(self) -> pd.Timestamp:
        return pd.Timestamp.now("UTC")

    def read_settings(self) -> dict[str, Any]:
        """What decides how the data is read."""
        return {"source": type(self).__name__, **self.changed_settings()}

    def changed_settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=self.locating_settings, exclude_defaults=True)
