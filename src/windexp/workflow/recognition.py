"""Which site in the store a command means, and the settings that the store remembers of it."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from windexp.data.places import POSITION
from windexp.errors import WindexpError
from windexp.tracking.splits import PinnedSplit, all_splits
from windexp.tracking.store import Store
from windexp.workflow.config import DELAYS, Config, SiteConfig, slug
from windexp.workflow.site import Site

log = logging.getLogger(__name__)

LEAST_SHARED_READINGS, LEAST_EQUAL_SHARE = 24, 0.5
SAME_PLACE_DEGREES = 0.05


def open_site(config: Config, store: Store, version: str | None = None, for_training: bool = False) -> Site:
    """The site with what it remembers filled in: from this version, or else from its newest split."""
    site = Site(config, store)
    site = Site(config.with_site(_with_free_name(site)), store)
    aliases = site.registry.aliases()
    if for_training and config.split.kind == "next" and "champion" in aliases:
        version = "champion"
    known = version and (version in aliases or version in {v.number for v in site.registry.versions()})
    pinned = site.split_of(site.registry.get(version)) if version and known else next(reversed(site.splits.all()), None)
    own = site.config.site
    if pinned:
        _check_position(own, pinned)
        own = with_reading(own, pinned)
        if kept := _flattened(own.source.reading()).items() - _flattened(site.config.site.source.reading()).items():
            log.info(f"As in split {pinned.number}: {' '.join(f'site.{key}={value}' for key, value in sorted(kept))}")
    remembered = site.rulings() | (_champions_delays(site) if for_training else {})
    unstated = {key: value for key, value in remembered.items() if key not in own.model_fields_set}
    return Site(config.with_site(own.changed(unstated)), store)


def with_reading(site: SiteConfig, pinned: PinnedSplit) -> SiteConfig:
    """The settings that the split was read with, wherever the user has stated nothing else."""
    remembered, stated = _nested_keys(pinned.reading), _nested_keys(site.source.changed_settings())
    if remembered.pop(("source",)) != type(site.source).__name__:
        return site
    settings = site.source.model_dump(mode="json")
    for key, value in remembered.items():
        if key not in stated and not any(f"{'.'.join(key)}.".startswith(f"{typed}.") for typed in site.typed):
            section = settings
            for part in key[:-1]:
                section = section.setdefault(part, {})
            section[key[-1]] = value
    changed = {key: value for key, value in settings.items() if value != site.source.model_dump(mode="json")[key]}
    return site.changed(changed)


def _nested_keys(settings: dict[str, Any], above: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    flat: dict[tuple[str, ...], Any] = {}
    for key, value in settings.items():
        flat |= _nested_keys(value, (*above, key)) if isinstance(value, dict) else {(*above, key): value}
    return flat


def _flattened(settings: dict[str, Any]) -> dict[str, str]:
    return {".".join(key): str(value) for key, value in _nested_keys(settings).items()}


def _champions_delays(site: Site) -> dict[str, float]:
    """Reuse the champion's delays unless the user set them, so that both models see the same runs."""
    if "champion" not in site.registry.aliases():
        return {}
    champion, own = site.selection(site.registry.get("champion")), site.config.site
    for key in (key for key in DELAYS if champion[key] != getattr(own, key)):
        if key in own.model_fields_set:
            log.warning(f"site.{key} is {getattr(own, key):g} here, and {champion[key]:g} for the champion.")
        else:
            log.info(f"Keeping the champion's site.{key}={champion[key]:g}.")
    return {key: champion[key] for key in DELAYS}


def _check_position(site: SiteConfig, pinned: PinnedSplit) -> None:
    reading = site.source.reading()
    for key in POSITION:
        if (
            not site.name
            and key in reading
            and abs(pinned.reading.get(key, reading[key]) - reading[key]) > SAME_PLACE_DEGREES
        ):
            raise WindexpError(
                f"The site {site.label} in this store has site.{key}={pinned.reading[key]}. Give another place a "
                f"site.station of its own or, to correct this one, add site.name={site.label}."
            )


def _with_free_name(site: Site) -> SiteConfig:
    """A folder goes by its own name unless another site's folder has that: south/data is then `south-data`."""
    own, splits = site.config.site, all_splits(site.ledger)
    if (folder := own.source.location()) is None:
        return own
    for name in _names_of(folder):
        claims = [pinned for pinned in splits if pinned.site == slug(name) or name in pinned.stations]
        is_ours = (
            not claims or any(pinned.site == own.name for pinned in claims) or _holds_data_of(site, folder, claims)
        )
        if is_ours and name == folder.name:
            return own
        if is_ours:
            log.info(f"Another folder named {folder.name} is a site already, so this one goes by {name}.")
            return own.changed({"folder_name": name})
    return own


def _names_of(folder: Path) -> Iterator[str]:
    for depth in range(1, len(folder.parts)):
        if any(character.isalnum() for character in "".join(folder.parts[-depth:])):
            yield "-".join(folder.parts[-depth:])


def _holds_data_of(site: Site, folder: Path, claims: list[PinnedSplit]) -> bool:
    """By its place or, as folders are moved and copied, by its readings."""
    if site.store.portable_path(folder) in {pinned.location for pinned in claims} or not folder.is_dir():
        return True
    pinned = claims[-1]
    original_remains = pinned.location is not None and site.store.local_path(pinned.location).is_dir()
    try:
        current = with_reading(site.config.site, pinned).changed({"folder_name": pinned.stations[0]}).source.read()
    except WindexpError:
        return not original_remains
    earlier = site.splits.snapshot(pinned).observations
    if set(pinned.stations).isdisjoint(current.stations.station):
        return False
    both = earlier[earlier.wind_speed > 0].merge(
        current.observations.dropna(subset="wind_speed"), on=["station", "time"]
    )
    if len(both) >= LEAST_SHARED_READINGS:
        return bool(np.isclose(both.wind_speed_x, both.wind_speed_y, atol=0.051).mean() >= LEAST_EQUAL_SHARE)
    if original_remains and not site.config.site.name:
        raise WindexpError(
            f"The site {pinned.site} was made from {pinned.location}, and {folder} has none of its hours. If it is "
            f"the same site, add site.name={pinned.site}. If not, give it a site.name of its own."
        )
    return not original_remains
