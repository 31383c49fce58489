"""Change which version is the champion, on the record."""

import logging

from windexp.errors import WindexpError
from windexp.tracking.registry import Version
from windexp.workflow.site import Site

log = logging.getLogger(__name__)


def promote(site: Site) -> Version:
    config, registry, aliases = site.config, site.registry, site.registry.aliases()
    if not config.version and aliases and "challenger" not in aliases:
        raise WindexpError(f"{registry.name} has no challenger. To go to another version, set version=N.")
    version = registry.get(config.version or "challenger")
    champion = registry.get("champion") if "champion" in aliases else None
    if champion == version:
        log.info(f"{version} is the champion already.")
        return version
    lost = _lost(site, champion, version) if champion else []
    if lost and not config.allow_loss:
        raise WindexpError(f"{version} lacks the champion's {', '.join(lost)}. To go on without, add allow_loss=true.")
    entry = {"kind": "promotion", "site": site.name, "to": version.number, "from": champion and champion.number}
    entry |= {"reason": config.reason or "no reason was given", "lost": lost}  # type: ignore[dict-item]
    recorded = site.ledger.append(lambda entries: entry)[-1]["recorded"]
    registry.set_alias("champion", version)
    registry.tag(version, promoted=f"{recorded}: {entry['reason']}")
    if aliases.get("challenger") == version.number:
        registry.drop_alias("challenger")
    log.info(f"{version} is now the champion{f', in place of version {champion.number}' if champion else ''}.")
    return version


def _lost(site: Site, champion: Version, successor: Version) -> list[str]:
    old, new = (site.selection(version) for version in (champion, successor))
    forms = {"horizons": "+{} h", "targets": "{}", "stations": "station {}"}
    lost = [form.format(value) for key, form in forms.items() for value in old[key] if value not in new[key]]
    if (by_station := site.split_of(champion).by_station) != site.split_of(successor).by_station:
        lost.append("forecasts for unmeasured places" if by_station else "use of each station's observations")
    return lost
