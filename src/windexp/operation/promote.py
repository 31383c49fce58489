"""Change which version is the champion, on the record."""

import logging

from windexp.errors import WindexpError
from windexp.models.methods import CHAMPION
from windexp.protocol.records import SiteRecords
from windexp.tracking.entries import Promotion
from windexp.tracking.registry import CHALLENGER, Version

log = logging.getLogger(__name__)


def promote(records: SiteRecords, reference: str | None, reason: str | None, allow_loss: bool) -> Version:
    """`reference` is a version's number or alias, and by default the challenger."""
    registry, aliases = records.registry, records.registry.aliases()
    if not reference and aliases and CHALLENGER not in aliases:
        raise WindexpError(f"{registry.name} has no challenger. To go to another version, set version=N.")
    version, champion = registry.get(reference or CHALLENGER), registry.find(CHAMPION)
    if champion == version:
        log.info(f"{version} is the champion already.")
        return version
    lost = _lost(records, champion, version) if champion else []
    if lost and not allow_loss:
        raise WindexpError(f"{version} lacks the champion's {', '.join(lost)}. To go on without, add allow_loss=true.")
    if champion and not records.learned_alike(champion, version):
        log.warning(f"{version} learned from other readings of the same hours than the champion, and forecasts those.")
    previous = champion.number if champion else None
    entry = Promotion(
        site=records.site, to=version.number, previous=previous, reason=reason or "no reason was given", lost=lost
    )
    recorded = records.ledger.append(lambda _: entry)[-1].recorded
    registry.set_alias(CHAMPION, version)
    registry.tag(version, promoted=f"{recorded}: {entry.reason}")
    if aliases.get(CHALLENGER) == version.number:
        registry.drop_alias(CHALLENGER)
    log.info(
        f"{version} is now the champion, in place of version {previous}."
        if previous
        else f"{version} is now the champion."
    )
    return version


def _lost(records: SiteRecords, champion: Version, successor: Version) -> list[str]:
    old, new = records.selection(champion), records.selection(successor)
    lost = [
        *(f"+{hours} h" for hours in old.horizons if hours not in new.horizons),
        *(target for target in old.targets if target not in new.targets),
        *(f"station {station}" for station in old.stations if station not in new.stations),
    ]
    if not new.schedule.includes(old.schedule):
        lost.append(f"issue times ({old.schedule.describe()})")
    old_split, new_split = records.split_of(champion).split, records.split_of(successor).split
    if old_split.reads_observations != new_split.reads_observations:
        lost.append(
            "use of each station's observations" if old_split.reads_observations else "forecasts for unmeasured places"
        )
    return lost
