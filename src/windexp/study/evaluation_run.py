"""A test result as an MLflow run."""

import pandas as pd

from windexp.models.methods import SELECTED
from windexp.protocol.records import SiteRecords
from windexp.report.files import write_json
from windexp.study.train import score_metrics
from windexp.tracking import formats
from windexp.tracking.registry import Version
from windexp.verification.metrics import TestOpening
from windexp.verification.scores import score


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
    with runs.start(name, tags, {"site": records.site, "version": version.number}) as run_id:
        runs.log_metrics(run_id, score_metrics("test", score(table[table.method == SELECTED], ["horizon"])))
        with records.store.upload(run_id) as folder:
            table.to_parquet(folder / formats.COMPARISON)
            write_json(folder / formats.OPENING, opening)
    return run_id
