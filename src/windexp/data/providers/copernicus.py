"""Elevation tiles of the Copernicus DEM GLO-30, one degree square, from its public bucket."""

import logging
import math
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import requests
from pydantic import BaseModel, ConfigDict, Field

from windexp.counts import counted, they_are
from windexp.data.places import METRES_PER_DEGREE, positions
from windexp.data.providers.http import Client, Refused, RetryPolicy
from windexp.errors import WindexpError
from windexp.progress import progress

log = logging.getLogger(__name__)

CREDIT = (
    "Produced using Copernicus WorldDEM-30 © DLR e.V. 2010-2014 and © Airbus Defence and Space GmbH 2014-2018 "
    "provided under COPERNICUS by the European Union and ESA; all rights reserved."
)
PREFIX = "Copernicus_DSM_COG_10"


def tile_name(south: int, west: int) -> str:
    return f"{PREFIX}_{'NS'[south < 0]}{abs(south):02d}_00_{'EW'[west < 0]}{abs(west):03d}_00_DEM"


class Copernicus(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str = "https://copernicus-dem-30m.s3.amazonaws.com"
    margin_km: float = Field(10, ge=0, le=500)
    max_tiles: int = Field(100, ge=1)
    missing_is_sea: bool = False

    def corners(self, stations: pd.DataFrame) -> list[tuple[int, int]]:
        """The south-west corners of the tiles within the margin of any station."""
        corners = set()
        for latitude, longitude in zip(*positions(stations), strict=True):
            tall = 1000 * self.margin_km / METRES_PER_DEGREE
            wide = min(tall / math.cos(math.radians(latitude)), 180)
            souths = range(max(math.floor(latitude - tall), -90), min(math.floor(latitude + tall), 89) + 1)
            wests = range(math.floor(longitude - wide), math.floor(longitude + wide) + 1)
            corners |= {(south, (west + 180) % 360 - 180) for south, west in product(souths, wests)}
        return sorted(corners)

    def fetch(self, folder: Path, stations: pd.DataFrame, retry_policy: RetryPolicy) -> None:
        wanted = [corner for corner in self.corners(stations) if not (folder / f"{tile_name(*corner)}.tif").exists()]
        if len(wanted) > self.max_tiles:
            raise WindexpError(
                f"The stations need {len(wanted)} elevation tiles of up to 50 MB. To download so many, set "
                f"site.copernicus.max_tiles={len(wanted)}; or put a coarser elevation.tif in the site's folder."
            )
        client, missing = Client("Copernicus", retry_policy), 0
        for corner in wanted:
            name = tile_name(*corner)
            progress(f"Fetching {name}")
            try:
                tile = client.get(f"{self.url}/{name}/{name}.tif", _whole_raster)
            except Refused as refusal:
                if refusal.status != 404:
                    raise
                if not self.missing_is_sea:
                    missing += 1
                    continue
                tile = _sea(*corner)
            folder.mkdir(exist_ok=True)
            (folder / f".{name}").write_bytes(tile)
            (folder / f".{name}").replace(folder / f"{name}.tif")
        if missing:
            log.warning(
                f"Copernicus has no tile for {counted(missing, 'square')}: {they_are(missing)} open sea, or withheld. "
                "For sea, fetch again with site.copernicus.missing_is_sea=true."
            )


def _whole_raster(response: requests.Response) -> bytes:
    from rasterio.io import MemoryFile

    with MemoryFile(response.content) as memory, memory.open() as raster:
        raster.read(1)
    return response.content


def _sea(south: int, west: int) -> bytes:
    from windexp.data.terrain.rasters import geotiff

    return geotiff({"elevation": np.zeros((3600, 3600))}, (west, south, west + 1, south + 1))
