"""Carrying one store's ledger, snapshots and champions over to another. Repeating it copies only what is new."""

import logging

from windexp.counts import counted
from windexp.models.methods import CHAMPION
from windexp.tracking import descriptions
from windexp.tracking.entries import Entry, PinnedSplit
from windexp.tracking.ledger import Ledger, of_kind
from windexp.tracking.registry import Registry, Version
from windexp.tracking.runs import Runs, StoredRun
from windexp.tracking.store import Store

log = logging.getLogger(__name__)


def migrate(source: Store, target: Store) -> None:
    """The ledger goes first: a model must never arrive without the record of the tests that it has seen."""
    old, new = Ledger(source), Ledger(target)
    entries, known = old.entries(), {entry.copy_of or entry.id for entry in new.entries()}
    missing = [entry for entry in entries if (entry.copy_of or entry.id) not in known]
    for entry in missing:
        if isinstance(entry, PinnedSplit):
            with source.download(old.run_id, entry.path) as folder:
                target.client.log_artifacts(new.run_id, str(folder), entry.path)
        _append_copy(new, entry)
    log.info(f"Copied {len(missing)} of {counted(len(entries), 'record')} of splits and test periods.")
    for site in sorted({pinned.site for pinned in of_kind(PinnedSplit, entries)}):
        if CHAMPION in Registry(source, site).aliases():
            _copy_champion(source, target, site)


def _append_copy(ledger: Ledger, entry: Entry) -> None:
    copy = entry.model_copy(update={"copy_of": entry.copy_of or entry.id})

    def numbered(entries: list[Entry]) -> Entry:
        if not isinstance(copy, PinnedSplit):
            return copy
        earlier = [pinned for pinned in of_kind(PinnedSplit, entries) if pinned.site == copy.site]
        return copy.model_copy(update={"number": len(earlier) + 1})

    ledger.append(numbered)


def _copy_champion(source: Store, target: Store, site: str) -> None:
    champion, registry = Registry(source, site).get(CHAMPION), Registry(target, site)
    old, new = (Runs(store, site, champion.study) for store in (source, target))
    version: Version | None = next((v for v in registry.versions() if v.identity == champion.identity), None)
    if version is not None and registry.aliases():
        log.info(f"{champion} is there already, as version {version.number}.")
        return
    if version is None:
        evaluation = old.newest_finished(kind="evaluation", evaluates=champion.identity)
        copied_evaluation = _copy_run(old, new, evaluation.id) if evaluation else None
        tags = {key: value for key, value in champion.tags.items() if key != "logged_model"}
        description = descriptions.paragraphs(
            descriptions.without_links(Registry(source, site).description(champion)),
            f"Copied from a local store, where it was {champion}.",
        )
        run_id = _copy_run(old, new, champion.run_id)
        version = registry.register(run_id, tags | {"identity": champion.identity}, description)
        if copied_evaluation:
            result = target.client.get_run(copied_evaluation).data.tags.get(descriptions.NOTE, "")
            registry.link_evaluation(version, copied_evaluation, result)
    if new.newest_selection() is None:
        new.set_newest_selection(version.number)
    log.info(f"{champion} is now version {version.number} there, and the {registry.assign_alias(version)}.")


def _copy_run(old: Runs, new: Runs, run_id: str) -> str:
    whole = old.client.get_run(run_id)
    run, description = StoredRun.of(whole), descriptions.without_links(whole.data.tags.get(descriptions.NOTE, ""))
    data = whole.inputs.dataset_inputs if whole.inputs else []
    with new.start(run.name, run.tags, whole.data.params, description, data) as copy:
        new.log_metrics(copy, ((name, value, 0) for name, value in run.metrics.items()))
        with old.store.download(run_id, "") as folder:
            new.client.log_artifacts(copy, str(folder))
    return copy
