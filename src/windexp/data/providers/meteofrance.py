"""Météo-France's hourly climatological files."""

import gzip
import hashlib
import io
import re
from pathlib import Path
from typing import ClassVar, Self

import pandas as pd
import requests
from pydantic import field_validator, model_validator

from windexp.data.fetched import Fetched
from windexp.data.providers.archive import Archive
from windexp.data.providers.http import Client
from windexp.data.readers.table_files import naming
from windexp.errors import WindexpError
from windexp.progress import progress

CATALOGUE = "https://www.data.gouv.fr/api/1/datasets/donnees-climatologiques-de-base-horaires/"
COMPLEMENTARY = "-stations-complementaires"  # ends the name of the data set with the stations of type 5
DATA_SET_MARK = "meteofrance-data-set"
OVERSEAS = ("97", "98")
VARIABLES = {
    "FF": "wind_speed",
    "DD": "wind_direction",
    "FXI": "wind_gust",
    "T": "temperature",
    "U": "humidity",
    "PMER": "pressure",
    "PSTAT": "station_pressure",
}
POSITION = {"LAT": "latitude", "LON": "longitude", "ALTI": "elevation"}
NEEDED = {"NUM_POSTE", "NOM_USUEL", "AAAAMMJJHH", *POSITION, *VARIABLES, *(f"Q{name}" for name in VARIABLES)}
DOUBTFUL = 2

Period = tuple[int, str, str]  # a file's last year, title and address


def parse_export(content: bytes) -> pd.DataFrame:
    """All stations of one file, without doubtful values. Times are as the file gives them."""
    text = io.BytesIO(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)
    rows = pd.read_csv(text, sep=";", usecols=NEEDED.__contains__, dtype={"NUM_POSTE": str, "AAAAMMJJHH": str})
    time = pd.to_datetime(rows["AAAAMMJJHH"], format="%Y%m%d%H", utc=True)
    rows = rows.reindex(columns=list(NEEDED))
    values = {ours: rows[name].astype(float).mask(rows[f"Q{name}"] == DOUBTFUL) for name, ours in VARIABLES.items()}
    values["wind_direction"] = values["wind_direction"].mask((rows.FF == 0) | (rows.DD == 0))
    table = rows[list(POSITION)].rename(columns=POSITION)
    return table.assign(station=rows.NUM_POSTE.str.zfill(8), name=rows.NOM_USUEL, time=time, **values)


class MeteoFrance(Fetched):
    observations_credit: ClassVar[tuple[str, ...]] = ("Observations: Météo-France, Licence Ouverte 2.0.",)

    files: list[Path] = []
    url: str = CATALOGUE
    utc_offset_hours: float | None = None

    @field_validator("station")
    @classmethod
    def _eight_digits(cls, station: str) -> str:
        if not re.fullmatch(r"\d{7,8}", station):
            raise ValueError("a Météo-France station has eight digits, such as 42218011")
        return station.zfill(8)

    @model_validator(mode="after")
    def _overseas_needs_an_offset(self) -> Self:
        if len(self.department) == 3 and self.utc_offset_hours is None:
            raise ValueError("overseas files are in local time: set site.utc_offset_hours")
        return self

    @property
    def department(self) -> str:
        return self.station[: 3 if self.station.startswith(OVERSEAS) else 2]

    def fetch_observations(self, archive: Archive) -> None:
        if self.files:
            exports = [_read_local(file.expanduser()) for file in self.files]
            for export in exports:
                self._merge(archive, export)
        else:
            exports = self._download(archive)
        stored = archive.table("observations")
        if stored is None or stored.wind_speed.isna().all():
            windy = {
                f"{r.station} ({r.name})"
                for e in exports
                for r in e.dropna(subset="wind_speed").drop_duplicates("station").itertuples()
            }
            if not windy:
                raise WindexpError(
                    "No station in these Météo-France files reports wind. Use another department or period."
                )
            raise WindexpError(
                f"The station {self.station} reports no wind. These do: {', '.join(sorted(windy)[:30])}."
            )

    def _merge(self, archive: Archive, export: pd.DataFrame) -> bool:
        readings = export[export.station == self.station]
        if readings.empty or (readings.wind_speed.isna().all() and archive.table("observations") is None):
            return False
        readings = readings.assign(time=readings.time - pd.Timedelta(hours=self.utc_offset_hours or 0))
        archive.merge("stations", readings[["station", *POSITION.values()]].tail(1))
        # The file is the newest word on its whole period, so a value that it now flags as doubtful goes.
        rows = readings[["station", "time", *VARIABLES.values()]]
        archive.replace("observations", rows, lambda stored: stored.time.between(rows.time.min(), rows.time.max()))
        return True

    def _download(self, archive: Archive) -> list[pd.DataFrame]:
        """An identifier does not tell which data set has the station, so the one where it was found is remembered."""
        client, exports, is_listed = Client("Météo-France", self.http), [], False
        is_found = archive.table("observations") is not None
        for data_set in [archive.mark(DATA_SET_MARK) or ""] if is_found else ["", COMPLEMENTARY]:
            periods = self._periods(client, data_set)
            is_listed |= bool(periods)
            archive.set_mark(DATA_SET_MARK, data_set)
            exports += self._download_periods(archive, client, data_set, periods)
            if archive.table("observations") is not None:
                break
        if not is_listed:
            raise WindexpError(
                f"Météo-France lists no hourly file for the department {self.department}. Check site.station."
            )
        return exports

    def _periods(self, client: Client, data_set: str) -> list[Period]:
        progress("Reading Météo-France's catalogue")
        resources = client.get(
            f"{self.url.rstrip('/')}{data_set}/" if data_set else self.url,
            lambda response: [(r["title"], r["url"]) for r in response.json()["resources"]],
        )
        title = re.compile(rf"departement_0*{int(self.department)}_periode_(?:\d{{4}}|avant)-(\d{{4}})")
        periods = sorted((int(found[1]), name, url) for name, url in resources if (found := title.search(name)))
        return [period for period in periods if period[0] >= self.start.year]

    def _download_periods(
        self, archive: Archive, client: Client, data_set: str, periods: list[Period]
    ) -> list[pd.DataFrame]:
        exports = []
        for last_year, name, url in periods:
            # Older files are revised too, if less often. An unchanged one is not sent again.
            mark = f"meteofrance/{name}{data_set}"
            known = archive.mark(mark) or {}
            progress(f"Fetching {name}")

            def parse(
                response: requests.Response, known: dict[str, str] = known
            ) -> tuple[pd.DataFrame | None, dict[str, str]]:
                digest = hashlib.sha256(response.content).hexdigest()
                if response.status_code == 304 or digest == known.get("sha256"):
                    return None, known
                return parse_export(response.content), {"sha256": digest, "etag": response.headers.get("ETag", "")}

            export, seen = client.get(
                url, parse, headers={"If-None-Match": known["etag"]} if known.get("etag") else None
            )
            if export is not None:
                exports.append(export)
                if (
                    self._merge(archive, export)
                    or archive.table("observations") is not None
                    or last_year < periods[-1][0]
                ):
                    archive.set_mark(mark, seen)
        return exports


def _read_local(file: Path) -> pd.DataFrame:
    with naming(file):
        try:
            return parse_export(file.read_bytes())
        except OSError, EOFError, ValueError, KeyError, AttributeError:
            raise WindexpError("not an unedited Météo-France hourly file. Download it again.") from None
