"""A test result as an MLflow run."""

import pandas as pd

from windexp.protocol.records import SiteRecords
from windexp.report.files import write_json
from windexp.study.train import selected_metrics
from windexp.tracking import descriptions, formats
from windexp.tracking.lineage import snapshot_input
from windexp.tracking.registry import Version
from windexp.verification.metrics import TestOpening


def store_result(records: SiteRecords, version: Version, table: pd.DataFrame, opening: TestOpening) -> str:
    name, runs = f"evaluation-v{version.number}", records.runs(version.study)
    if opening.reasons:
        name += "-retrospective"
        records.registry.tag(version, test="retrospective", retrospective="; ".join(opening.reasons)[:4000])
    else:
        records.registry.tag(version, test="first look")
    tags = {
        "kind": "evaluation",
        "evaluates": version.identity,
        "simulated": records.selection(version).simulated,
        "retrospective": bool(opening.reasons),
    }
    params, metrics = {"site": records.site, "version": version.number}, selected_metrics("test", table)
    with runs.start(name, tags, params, data=[snapshot_input(records.split_of(version), "testing")]) as run_id:
        runs.log_metrics(run_id, ((name, value, 0) for name, value in metrics.items()))
        with records.store.upload(run_id) as folder:
            table.to_parquet(folder / formats.COMPARISON)
            write_json(folder / formats.OPENING, opening)
    result = descriptions.test_result(records.selection(version), metrics, bool(opening.reasons))
    records.registry.link_evaluation(version, run_id, result)
    return run_id
