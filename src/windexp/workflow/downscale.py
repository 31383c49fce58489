"""The wind at places where nothing is measured, from a model that was trained on held-out stations."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from windexp.data.hours import HOUR
from windexp.data.patches import COLUMN, Patches
from windexp.data.places import Grid, named, nearest_places
from windexp.data.terrain import Terrain, refuse
from windexp.data.wind import PER_METRE_PER_SECOND
from windexp.errors import WindexpError
from windexp.models.predictions import with_probabilities
from windexp.models.predictor import SELECTED
from windexp.progress import progress
from windexp.tracking.registry import Version
from windexp.workflow.config import Config
from windexp.workflow.forecast import current_inputs
from windexp.workflow.outputs import check_output, in_units, staged, write_csv
from windexp.workflow.places import asked_places, check_elevations, with_height
from windexp.workflow.site import Site

log = logging.getLogger(__name__)

PLACES_AT_ONCE = 2000
BANDS = "^(wind_speed(_q10|_q90)?|wind_gust|wind_direction|probability_above_.*)$"
BEYOND_METRES = 100
MAX_CELL_RATIO = 1.5


@dataclass
class Downscaled:
    version: Version
    table: pd.DataFrame  # in m/s
    files: list[Path]


def downscale(site: Site, horizons: list[int] | None = None) -> Downscaled:
    config = site.config
    check_output(config.output_folder)
    places, grid = asked_places(config.downscale)
    version = site.registry.get(config.version or "champion")
    if not site.split_of(version).by_station:
        raise WindexpError(
            f"{version} needs a station's own observations. Run `windexp study experiment=terrain` for this site, "
            "and name the version that it registers with version=N."
        )
    tables, issue_time, faults = current_inputs(site, version)
    model = site.load(version)
    known, horizons = pd.DataFrame(model.stations), horizons or model.scored_horizons
    taught = known[site.split_of(version).split.stations("refit", pd.Index(known.station))]
    published = issue_time - model.delay_hours * HOUR
    runs = tables.forecasts[tables.forecasts.init_time.between(published - model.history_hours * HOUR, published)]
    reaching = runs.station[(runs.valid_time >= issue_time + horizons[0] * HOUR) & runs.wind_speed.notna()]
    if reaching.empty:
        raise WindexpError(
            f"No run reaches +{horizons[0]} h from {issue_time:%Y-%m-%d %H:%M} UTC. Set issue_time, or add newer runs."
        )
    places = with_height(places, taught, config.downscale.height)
    near = _near_forecasts(places, tables.stations[tables.stations.station.isin(reaching)], config, grid)
    left_out = Counter({"too far from any forecast": len(places) - len(near)})
    parts = []
    for own in _described(near, _terrain(site, known, tables.stations), left_out if grid else None):
        check_elevations(own, known)
        issues = own[["station"]].assign(issue_time=issue_time)
        forecasts = model.forecast(
            replace(tables, forecasts=runs), config.site.quality_rules, issues, horizons, [SELECTED], own
        )
        faults += forecasts.notes
        parts.append(own.drop(columns=COLUMN, errors="ignore").merge(forecasts.predictions[SELECTED]))
        left_out["not reached by any run, at some horizon"] += (parts[-1].station.value_counts() < len(horizons)).sum()
    if not parts:
        raise WindexpError("No cell of the box is on the elevation raster. Check that it is [west,south,east,north].")
    table = with_probabilities(
        pd.concat(parts, ignore_index=True), config.thresholds, PER_METRE_PER_SECOND[config.units]
    )
    empty = [f"{count:,} place(s) are left empty: {fault}." for fault, count in left_out.items() if count]
    for note in (*dict.fromkeys(faults), *empty, *_caveats(site, version, table, taught)):
        log.warning(note)
    return Downscaled(version, table, _write(site, version, table, known, grid))


def _near_forecasts(places: pd.DataFrame, stations: pd.DataFrame, config: Config, grid: Grid | None) -> pd.DataFrame:
    names, distances = nearest_places(places, stations)
    far = distances > config.downscale.max_distance_km
    if far.all() or (far.any() and not grid):
        raise WindexpError(
            f"{'The box' if grid else named(places.station[far])}: more than {config.downscale.max_distance_km:g} km "
            "from any station with forecasts. Check the position, add forecasts for a station there, or raise "
            "downscale.max_distance_km."
        )
    return places.assign(forecast_station=names, forecast_distance_km=distances)[~far]


def _terrain(site: Site, known: pd.DataFrame, stations: pd.DataFrame) -> Terrain | None:
    """The site's rasters, to be cut as they were in training."""
    if COLUMN not in known:
        log.warning("The model was trained without terrain, so it knows a place only by its position.")
        return None
    trained, terrain = Patches.decoded(known[COLUMN][:1]), site.config.site.source.rasters()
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


def _described(places: pd.DataFrame, terrain: Terrain | None, left_out: Counter[str] | None) -> Iterator[pd.DataFrame]:
    """The places with their patches, a few at a time. One without terrain is counted in `left_out`, or else refused."""
    for start in range(0, len(places), PLACES_AT_ONCE):
        progress(f"Downscaling: {start:,} of {len(places):,} places")
        own = places.iloc[start : start + PLACES_AT_ONCE]
        if terrain:
            own, faults = terrain.described(own)
            if left_out is None:
                refuse(own, faults)
            else:
                left_out.update(filter(None, faults))
            own = own[faults == ""]
        if len(own):
            yield own


def _caveats(site: Site, version: Version, table: pd.DataFrame, known: pd.DataFrame) -> Iterator[str]:
    held_out = site.selection(version)["held_out"]["test"]
    if not held_out["held_out_time"] and table.valid_time.max() > pd.Timestamp(held_out["end"]):
        yield (
            "The model was scored and calibrated only in the weather that it learned from, so expect larger errors "
            "than its bands say. To measure them, train with split.by_time=true."
        )
    low, high = known.reindex(columns=["elevation"]).elevation.agg(["min", "max"])
    if (beyond := (table.elevation > high + BEYOND_METRES) | (table.elevation < low - BEYOND_METRES)).any():
        yield f"{beyond.mean():.1%} of the places lie well above or below all stations, where no score holds."


def _write(site: Site, version: Version, table: pd.DataFrame, known: pd.DataFrame, grid: Grid | None) -> list[Path]:
    from windexp.data.rasters import geotiff
    from windexp.report.canvas import Canvas, png, styled
    from windexp.report.maps import wind_map

    config, simulated, credits = site.config, bool(table.simulated.any()), " ".join(site.config.site.source.credits)
    rows = in_units(table, config.units)
    title = f"{version}, issued {table.issue_time.iloc[0]:%Y-%m-%d %H:%M} UTC"
    names = ["downscale.tif" if grid else "downscale.csv", "downscale.png"]
    with staged(config.output_folder) as folder, styled():
        if grid:
            bands = {
                f"{name}_{horizon}h": grid.filled(own, name)
                for horizon, own in rows.groupby("horizon")
                for name in rows.filter(regex=BANDS)
            }
            tags = {"model": str(version), "issue_time": rows.issue_time.iloc[0], "simulated": str(simulated).lower()}
            (folder / names[0]).write_bytes(geotiff(bands, grid.box, config.units, credits=credits, **tags))
        else:
            write_csv(folder / names[0], rows)
        canvas = Canvas(config.units, ["simulated data"] * simulated)
        (folder / names[1]).write_bytes(png(wind_map(canvas, table, known, grid, f"{title}. {credits}")))
    return [config.output_folder / name for name in names]
