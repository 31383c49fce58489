"""Airport reports from the Iowa Environmental Mesonet's ASOS archive."""

import re
from pathlib import Path
from typing import ClassVar

import pandas as pd
from pydantic import field_validator

from windexp.data.fetched import Fetched
from windexp.data.providers.archive import Archive
from windexp.data.providers.http import Client
from windexp.data.readers.cells import parse_numbers, parse_times
from windexp.data.readers.contents import read_text
from windexp.data.readers.delimited import read_delimited
from windexp.data.readers.table_files import naming
from windexp.data.wind import PER_METRE_PER_SECOND
from windexp.errors import WindexpError
from windexp.progress import progress

URL = "https://mesonet.agron.iastate.edu/cgi-bin/request/asos.py"
DATA = ["sknt", "drct", "gust", "tmpf", "relh", "alti"]
POSITION = {"lat": "latitude", "lon": "longitude", "elevation": "elevation"}
REQUIRED = ("station", "valid", "sknt")
# Routine reports and specials: some stations' reports are labelled routine only by a nightly job.
REPORT_TYPES = ["3", "4"]
MARK = "asos/routine-and-specials"
FINAL_AFTER = pd.Timedelta(days=2)
PIECE_DAYS = 366


def parse_reports(text: str) -> pd.DataFrame:
    """For each station and hour, the report with a wind that is nearest to it, within half an hour."""
    rows = read_delimited(text, REQUIRED.__contains__, ", ".join(REQUIRED))
    if lacking := [name for name in REQUIRED if name not in rows]:
        raise WindexpError(f"there is no column {lacking[0]}. Export the reports again with it.")
    rows = rows.mask(rows == "M").dropna(subset=["station", "valid"])
    time = parse_times(rows.valid).astype("datetime64[us, UTC]")
    numbers = pd.DataFrame({name: parse_numbers(rows[name]) for name in (*DATA, *POSITION) if name in rows})
    numbers = numbers.reindex(columns=[*DATA, *POSITION])
    knot = 1 / PER_METRE_PER_SECOND["knots"]
    table = numbers[list(POSITION)].rename(columns=POSITION)
    table = table.assign(
        station=rows["station"],
        time=(time + pd.Timedelta(minutes=30)).dt.floor("h"),
        wind_speed=numbers.sknt * knot,
        wind_direction=numbers.drct.mask((numbers.sknt == 0) | (numbers.drct == 0)),
        # Airports report a gust only when it is strong. As a target that would teach a gust in every hour.
        reported_gust=numbers.gust * knot,
        temperature=(numbers.tmpf - 32) * 5 / 9,
        humidity=numbers.relh,
        pressure=numbers.alti * 33.8639,
    )
    order = pd.DataFrame({"silent": table.wind_speed.isna(), "off": (time - table.time).abs()}).sort_values(
        ["silent", "off"]
    )
    return table.loc[order.index].drop_duplicates(["station", "time"]).sort_values(["station", "time"])


class Airport(Fetched):
    observations_credit: ClassVar[tuple[str, ...]] = ("Observations: Iowa Environmental Mesonet.",)

    files: list[Path] = []
    url: str = URL

    @field_validator("station")
    @classmethod
    def _identifier(cls, station: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9]{3,4}", station):
            raise ValueError("an airport has three or four letters or digits, such as EHAM or KDSM")
        return station.upper()

    @property
    def listed_as(self) -> str:
        """The archive drops the K of airports in the United States."""
        return self.station.removeprefix("K") if len(self.station) == 4 else self.station

    def fetch_observations(self, archive: Archive) -> None:
        for file in self.files:
            with naming(file):
                reports = parse_reports(read_text(file.expanduser()))
            self._merge(archive, reports)
        if not self.files:
            self._download(archive)
        if archive.table("observations") is None:
            raise WindexpError(f"There are no wind reports of {self.station}. Check site.station and site.start.")

    def _merge(self, archive: Archive, reports: pd.DataFrame) -> None:
        rows = reports[reports.station.isin([self.station, self.listed_as])].assign(station=self.station)
        if rows.wind_speed.notna().any():
            archive.merge("stations", rows[["station", *POSITION.values()]].tail(1))
            archive.replace("observations", rows.drop(columns=list(POSITION.values())))

    def _download(self, archive: Archive) -> None:
        client, today = Client("IEM", self.http, [(1, 1)]), pd.Timestamp.now("UTC").normalize()
        start, half_hour = pd.Timestamp(self.start, tz="UTC"), pd.Timedelta(minutes=30)
        common = {"station": self.listed_as, "data": DATA, "tz": "UTC", "format": "onlycomma", "missing": "M"}
        common |= {"latlon": "yes", "elev": "yes", "report_type": REPORT_TYPES}
        stored = archive.table("observations")
        has_wind = pd.Series() if stored is None else stored.set_index("time").wind_speed.notna()
        for since, until in archive.pending(MARK, start, today + pd.Timedelta(days=2), PIECE_DAYS, has_wind):
            progress(f"Fetching {self.station} from {since:%Y-%m-%d}")
            # Pieces meet at half past, so that all reports of one hour fall in the same piece.
            times = {"sts": f"{since - half_hour:%Y-%m-%dT%H:%MZ}", "ets": f"{until - half_hour:%Y-%m-%dT%H:%MZ}"}
            self._merge(archive, client.get(self.url, lambda response: parse_reports(response.text), common | times))
            if archive.table("observations") is not None:
                archive.set_final(MARK, start, min(until, today - FINAL_AFTER))
