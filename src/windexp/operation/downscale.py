"""The wind at places where nothing is measured, from a model that was trained on held-out stations."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import pandas as pd

from windexp.counts import counted
from windexp.data.files import Files
from windexp.data.hours import HOUR
from windexp.data.places import Grid, named, nearest_places
from windexp.data.targets import WIND_SPEED, main_target
from windexp.data.terrain.elevation import Terrain, refuse
from windexp.data.terrain.patches import COLUMN, Patches
from windexp.errors import WindexpError
from windexp.models.methods import SELECTED
from windexp.operation.forecast import current_inputs
from windexp.operation.places import asked_places, check_elevations, with_height
from windexp.progress import progress
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import SiteSettings
from windexp.report import words
from windexp.report.display import Displayed
from windexp.report.files import as_csv, in_units, write_files
from windexp.samples.split import HeldOut
from windexp.serving.predictions import with_probabilities
from windexp.settings import DownscaleSettings, Presentation
from windexp.tracking.loading import LoadedModel
from windexp.tracking.registry import Version

log = logging.getLogger(__name__)

PLACES_AT_ONCE = 2000
GRID_ROWS_AT_ONCE = 2_000_000
BANDS = "^(wind_speed(_q10|_q90)?|wind_gust|wind_direction|probability_above_.*)$"
BEYOND_METRES = 100
MAX_CELL_RATIO = 1.5


@dataclass(frozen=True, repr=False)
class Downscaled(Displayed):
    version: Version
    predictions: pd.DataFrame  # in m/s
    stations: pd.DataFrame  # that the model knows
    grid: Grid | None  # none for a list of points
    presentation: Presentation
    credits: tuple[str, ...]

    @property
    def spread(self) -> pd.DataFrame:
        """Of the speed over the places, by horizon."""
        speeds = self.predictions.groupby("horizon")[main_target(self.predictions).name]
        return speeds.agg(places="count", least="min", median="median", most="max")

    def write(self, folder: str | Path) -> list[Path]:
        """`downscale.tif` for a box or `downscale.csv` for points, and `downscale.png`."""
        from windexp.report.canvas import Canvas, png, styled
        from windexp.report.maps import wind_map

        rows = in_units(self.predictions, self.presentation.units)
        values: dict[str, str | bytes] = (
            {"downscale.tif": self._geotiff(rows, self.grid)} if self.grid else {"downscale.csv": as_csv(rows)}
        )
        canvas = Canvas(self.presentation.units, words.labels(self.predictions.simulated.any()))
        with styled():
            picture = png(
                wind_map(canvas, self.predictions, self.stations, self.grid, " ".join([self._title, *self.credits]))
            )
        return write_files(folder, values | {"downscale.png": picture})

    def _geotiff(self, rows: pd.DataFrame, grid: Grid) -> bytes:
        from windexp.data.terrain.rasters import geotiff

        bands = {
            f"{name}_{horizon}h": grid.filled(cells, name)
            for horizon, cells in rows.groupby("horizon")
            for name in rows.filter(regex=BANDS)
        }
        tags = {
            "model": str(self.version),
            "issue_time": rows.issue_time.iloc[0],
            "simulated": str(rows.simulated.any()).lower(),
        }
        return geotiff(bands, grid.box, self.presentation.units, credits=" ".join(self.credits), **tags)

    @property
    def _title(self) -> str:
        return f"{words.issued(self.version, self.predictions)}."

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        return [self._title], self.spread


def downscale(
    site: SiteSettings,
    records: SiteRecords,
    version: Version,
    model: LoadedModel,
    settings: DownscaleSettings,
    asked_time: str | datetime | None,
    horizons: list[int],
    presentation: Presentation,
) -> Downscaled:
    places, grid = asked_places(settings)
    split = records.split_of(version).split
    if records.selection(version).target != WIND_SPEED.name:
        raise WindexpError(
            f"{version} forecasts power, and only wind is downscaled. Name a version that forecasts wind."
        )
    if split.reads_observations:
        raise WindexpError(
            f"{version} needs a station's own observations. Run `windexp study experiment=terrain` for this site, "
            "and name the version that it registers with version=N."
        )
    tables, issue_time, faults = current_inputs(site, model.delay_hours, asked_time)
    known = pd.DataFrame(model.stations)
    taught = known[split.stations("refit", pd.Index(known.station))]
    published = issue_time - model.delay_hours * HOUR
    runs = tables.forecasts[tables.forecasts.init_time.between(published - model.history_hours * HOUR, published)]
    reaching = runs.station[(runs.valid_time >= issue_time + horizons[0] * HOUR) & runs.wind_speed.notna()]
    if reaching.empty:
        raise WindexpError(
            f"No run reaches +{horizons[0]} h from {issue_time:%Y-%m-%d %H:%M} UTC. Set issue_time, or add newer runs."
        )
    places = with_height(places, taught, settings.height)
    gridded = site.source if isinstance(site.source, Files) and site.source.grid_files() else None
    if gridded:
        near = places.assign(forecast_station=places.station, forecast_distance_km=0.0)
        at_once = min(PLACES_AT_ONCE, GRID_ROWS_AT_ONCE // runs.station.value_counts().max() + 1)
    else:
        near = _near_forecasts(places, tables.stations[tables.stations.station.isin(reaching)], settings, grid)
        at_once = PLACES_AT_ONCE
    left_out = Counter({"too far from any forecast": len(places) - len(near)})
    parts = []
    for batch in _described(near, _terrain(site, known, tables.stations), left_out if grid else None, at_once):
        check_elevations(batch, known)
        issues = batch[["station"]].assign(issue_time=issue_time)
        own = gridded.forecasts_at(batch, tables.stations, runs.init_time) if gridded else runs
        forecasts = model.forecast(replace(tables, forecasts=own), site.rules, issues, horizons, [SELECTED], batch)
        faults += forecasts.notes
        parts.append(batch.drop(columns=COLUMN, errors="ignore").merge(forecasts.predictions[SELECTED]))
        left_out["not reached by any run, at some horizon"] += (parts[-1].station.value_counts() < len(horizons)).sum()
    if not parts:
        raise WindexpError("No cell of the box is on the elevation raster. Check that it is [west,south,east,north].")
    table = with_probabilities(pd.concat(parts, ignore_index=True), presentation.thresholds, presentation.units)
    empty = [f"Left {counted(count, 'place')} empty: {fault}." for fault, count in left_out.items() if count]
    for note in (*dict.fromkeys(faults), *empty, *_caveats(records.selection(version).held_out["test"], table, taught)):
        log.warning(note)
    return Downscaled(version, table, known, grid, presentation, site.source.credits)


def _near_forecasts(
    places: pd.DataFrame, stations: pd.DataFrame, settings: DownscaleSettings, grid: Grid | None
) -> pd.DataFrame:
    names, distances = nearest_places(places, stations)
    far = distances > settings.max_distance_km
    if far.all() or (far.any() and not grid):
        raise WindexpError(
            f"{'The box' if grid else named(places.station[far])}: more than {settings.max_distance_km:g} km "
            "from any station with forecasts. Check the position, add forecasts for a station there, or raise "
            "downscale.max_distance_km."
        )
    return places.assign(forecast_station=names, forecast_distance_km=distances)[~far]


def _terrain(site: SiteSettings, known: pd.DataFrame, stations: pd.DataFrame) -> Terrain | None:
    """The site's rasters, to be cut as they were in training."""
    if COLUMN not in known:
        log.warning("The model was trained without terrain, so it knows a place only by its position.")
        return None
    trained, terrain = Patches.decoded(known[COLUMN][:1]), site.source.rasters()
    if terrain is None or bool(terrain.surface) != trained.has_surface:
        wanted = f"an elevation raster {'and a' if trained.has_surface else 'and no'} surface model"
        raise WindexpError(f"The model was trained with {wanted}. Give the site the same.")
    (fine, wide), (now, _) = trained.cell_metres, Patches.decoded(stations[COLUMN][:1]).cell_metres
    if now > MAX_CELL_RATIO * fine:
        raise WindexpError(
            f"The model was trained on terrain cells of {fine:g} m, and this site's are {now:g} m. "
            "Give it the rasters and the site.terrain settings of the study."
        )
    return replace(terrain, settings=terrain.settings.model_copy(update={"fine_metres": fine, "wide_metres": wide}))


def _described(
    places: pd.DataFrame, terrain: Terrain | None, left_out: Counter[str] | None, at_once: int
) -> Iterator[pd.DataFrame]:
    """The places with their patches, a few at a time. One without terrain is counted in `left_out`, or else refused."""
    for start in range(0, len(places), at_once):
        progress(f"Downscaling: {start:,} of {len(places):,} places")
        batch = places.iloc[start : start + at_once]
        if terrain:
            batch, faults = terrain.described(batch)
            if left_out is None:
                refuse(batch, faults)
            else:
                left_out.update(filter(None, faults))
            batch = batch[faults == ""]
        if len(batch):
            yield batch


def _caveats(held_out: HeldOut, table: pd.DataFrame, known: pd.DataFrame) -> Iterator[str]:
    if not held_out.held_out_time and table.valid_time.max() > pd.Timestamp(held_out.end):
        yield (
            "The model was scored and calibrated only in the weather that it learned from, so expect larger errors "
            "than its bands say. To measure them, train with split.by_time=true."
        )
    low, high = known.reindex(columns=["elevation"]).elevation.agg(["min", "max"])
    if (beyond := (table.elevation > high + BEYOND_METRES) | (table.elevation < low - BEYOND_METRES)).any():
        yield f"{beyond.mean():.1%} of the places lie well above or below all stations, where no score holds."
