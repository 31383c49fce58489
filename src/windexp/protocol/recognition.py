"""Which site in the store the user means, and the settings that the store remembers of it."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from windexp.data.places import POSITION
from windexp.data.source import Source
from windexp.data.targets import POWER, WIND_SPEED, main_target
from windexp.errors import WindexpError, validated
from windexp.models.methods import CHAMPION
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import DELAYS, SiteSettings
from windexp.settings import IssueSettings, slug
from windexp.tracking.entries import PinnedSplit
from windexp.tracking.ledger import of_kind
from windexp.tracking.store import Store

log = logging.getLogger(__name__)

LEAST_SHARED_READINGS, LEAST_EQUAL_SHARE = 24, 0.5
SAME_PLACE_DEGREES = 0.05
LAYOUTS = ("observations", "forecasts", "grids", "height")  # what files and data frames are both read with

Key = tuple[str, ...]  # of a nested setting


def recognise(site: SiteSettings, store: Store, version: str | None = None) -> tuple[SiteSettings, SiteRecords]:
    """The site's records, and its settings with what is unstated taken from this version or else its newest split."""
    records = SiteRecords(store, site.name)
    site = site.model_copy(update={"source": _with_free_name(site, records)})
    if site.name != records.site:
        records = SiteRecords(store, site.name)
    known = records.registry.find(version) if version else None
    if pinned := records.split_of(known) if known else records.splits.newest():
        _check_position(site, pinned)
        source = _read_as_before(site, pinned)
        stated, now = (_flattened(one.read_settings()) for one in (site.source, source))
        if kept := [f"site.{'.'.join(key)}={value}" for key, value in now.items() if stated.get(key) != value]:
            log.info(f"As in split {pinned.number}: {' '.join(kept)}")
        site = site.model_copy(update={"source": source})
    rulings = records.rulings()
    unstated = {key: getattr(rulings, key) for key in ("exclude", "accept") if key not in site.model_fields_set}
    return site.model_copy(update=unstated), records


def with_champions_settings(site: SiteSettings, records: SiteRecords) -> SiteSettings:
    """Reuse the champion's delays, target and issue times unless the user set them, so that both make one forecast."""
    if (champion := records.registry.find(CHAMPION)) is None:
        return site
    selection = records.selection(champion)
    if selection.target == POWER.name and not site.power_unit and selection.unit != POWER.unit:
        site = site.model_copy(update={"power_unit": selection.unit})
    if selection.turbine_curve and "power_curve" not in {*site.model_fields_set, *site.stated_keys}:
        site = site.model_copy(update={"power_curve": selection.turbine_curve})
    for key in (*DELAYS, "live_observations", "target", "issue"):
        ours, theirs = getattr(site, key), getattr(selection, key)
        name = {"target": "target", "issue": "issue.times"}.get(key, f"site.{key}")
        if ours != theirs and key in site.model_fields_set:
            log.warning(f"{name} is {_typed(ours)} here, and {_typed(theirs)} for the champion.")
        elif ours != theirs:
            if theirs != WIND_SPEED.name:
                log.info(f"Keeping the champion's {name}={_typed(theirs)}.")
            site = site.model_copy(update={key: theirs})
    return site


def _typed(value: object) -> str:
    if isinstance(value, IssueSettings):
        return f"[{','.join(value.times)}] in {value.timezone}"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()


def _read_as_before(site: SiteSettings, pinned: PinnedSplit) -> Source:
    """The source with the settings that the split was read with, wherever the user has stated nothing else."""
    source, remembered = site.source, dict(pinned.reading)
    if remembered.pop("source") != type(source).__name__:
        remembered = {key: remembered[key] for key in LAYOUTS if key in remembered and key in type(source).model_fields}
    stated = _flattened(source.changed_settings())
    settings, changed = source.model_dump(), set()
    for key, value in _flattened(remembered).items():
        if key not in stated and not any(f"{'.'.join(key)}.".startswith(f"{start}.") for start in site.stated_keys):
            section = settings
            for part in key[:-1]:
                section = section.setdefault(part, {})
            section[key[-1]] = value
            changed.add(key[0])
    return (
        validated(type(source), dict(source) | {key: settings[key] for key in changed}, "site") if changed else source
    )


def _flattened(settings: dict[str, Any], above: Key = ()) -> dict[Key, Any]:
    flat: dict[Key, Any] = {}
    for key, value in settings.items():
        is_section = isinstance(value, dict) and key not in ("units", "missing")  # each is one value, in either form
        flat |= _flattened(value, (*above, key)) if is_section else {(*above, key): value}
    return flat


def _check_position(site: SiteSettings, pinned: PinnedSplit) -> None:
    settings = site.source.read_settings()
    for key in POSITION:
        moved = (
            key in settings and key in pinned.reading and abs(pinned.reading[key] - settings[key]) > SAME_PLACE_DEGREES
        )
        if moved and not site.given_name:
            raise WindexpError(
                f"The site {site.name} in this store has site.{key}={pinned.reading[key]}. Give another place a "
                f"site.station of its own or, to correct this one, add site.name={site.name}."
            )


def _with_free_name(site: SiteSettings, records: SiteRecords) -> Source:
    """A folder goes by its own name unless another site's folder has that: south/data is then `south-data`."""
    if (folder := site.source.location()) is None:
        return site.source
    splits = of_kind(PinnedSplit, records.ledger.entries())
    for name in _names_of(folder):
        claims = [pinned for pinned in splits if pinned.site == slug(name) or name in pinned.observed]
        is_named = any(pinned.site == site.given_name for pinned in claims)
        if claims and not is_named and not _holds_data_of(site, records, folder, claims):
            continue
        if name == folder.name:
            break
        log.info(f"Another folder named {folder.name} is a site already, so this one goes by {name}.")
        return site.source.model_copy(update={"folder_name": name})
    return site.source


def _names_of(folder: Path) -> Iterator[str]:
    for depth in range(1, len(folder.parts)):
        if any(character.isalnum() for character in "".join(folder.parts[-depth:])):
            yield "-".join(folder.parts[-depth:])


def _holds_data_of(site: SiteSettings, records: SiteRecords, folder: Path, claims: list[PinnedSplit]) -> bool:
    """By its place or, as folders are moved and copied, by its readings."""
    store, pinned = records.store, claims[-1]
    if store.portable_path(folder) in {claim.location for claim in claims} or not folder.is_dir():
        return True
    original_remains = pinned.location is not None and store.local_path(pinned.location).is_dir()
    try:
        current = _read_as_before(site, pinned).model_copy(update={"folder_name": pinned.observed[0]}).read()
    except WindexpError:
        return not original_remains
    if set(pinned.observed).isdisjoint(current.stations.station):
        return False
    earlier = records.splits.snapshot(pinned).observations
    name = main_target(earlier).name
    readings = current.observations.reindex(columns=["station", "time", name]).dropna()
    both = earlier[earlier[name] > 0].merge(readings, on=["station", "time"])
    if len(both) >= LEAST_SHARED_READINGS:
        tolerance = 0.051 if name == WIND_SPEED.name else 0.005 * earlier[name].mean()
        return bool(np.isclose(both[f"{name}_x"], both[f"{name}_y"], atol=tolerance).mean() >= LEAST_EQUAL_SHARE)
    if original_remains and not site.given_name:
        raise WindexpError(
            f"The site {pinned.site} was made from {pinned.location}, and {folder} has none of its hours. If it is "
            f"the same site, add site.name={pinned.site}. If not, give it a site.name of its own."
        )
    return not original_remains
