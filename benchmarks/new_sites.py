"""The unscored model of a new site, on each real data set cut to 14 and to 30 days.

    python benchmarks/new_sites.py SHARED

At ten dates of the test period, a model is registered on the days before, and issues forecasts over the next two days.
Errors are shares of those of the yardstick's trees, which have learned from the whole record, on the same targets.
"""

import json
import logging
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd
from harness import SETS

import windexp

CUTS, ISSUES, DAY = 10, 7, pd.Timedelta(days=1)


def forecasts_after_cuts(folder: Path, days: int, store: str) -> pd.DataFrame:
    protocol = json.loads((folder / "protocol.json").read_text())
    observations, forecasts = (pd.read_parquet(folder / f"{name}.parquet") for name in ("observations", "forecasts"))
    start, end = (pd.Timestamp(protocol[key], tz="UTC") for key in ("test_start", "test_end"))
    tables = []
    for number, cut in enumerate(pd.date_range(start, end - 6 * DAY, CUTS).floor("D")):
        seen, runs = (
            observations[observations.time >= cut - days * DAY],
            forecasts[forecasts.init_time >= cut - days * DAY],
        )
        name = f"{folder.name}-{days}-{number}"
        site = windexp.Site(
            name, seen[seen.time <= cut], runs[runs.init_time <= cut], delay_hours=protocol["delay_hours"], store=store
        )
        try:
            windexp.Study(site, protocol["horizons"]).run()
            model, issues = windexp.load(name, store=store), pd.date_range(cut, periods=ISSUES, freq="7h")
            tables += [model.forecast(seen, runs, issue, protocol["horizons"]) for issue in issues]
        except windexp.WindexpError as error:
            print(f"{name}: {error}", file=sys.stderr)
    return pd.concat(tables)


if __name__ == "__main__":
    shared, results = Path(sys.argv[1]).resolve(), {}
    sys.path.insert(0, str(shared / "tools"))
    sys.dont_write_bytecode = True
    import yardstick

    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for name in SETS:
            references = yardstick.cached_references(shared / "data" / name, "test")
            for days in (14, 30):
                ours = forecasts_after_cuts(shared / "data" / name, days, f"sqlite:///{scratch}/mlflow.db")
                trees, raw = (
                    references[references.method == method].merge(ours[["horizon", "valid_time"]])
                    for method in ("trees", "raw")
                )
                scores = yardstick.scores(ours.merge(trees[["horizon", "valid_time", "observed"]]))
                results[name, days] = {
                    "MAE": scores.mae / yardstick.scores(trees).mae,
                    "raw MAE": yardstick.scores(raw).mae / yardstick.scores(trees).mae,
                    "CRPS": scores.crps / yardstick.scores(trees).crps,
                    "80% covers": scores.coverage80,
                    "targets": len(trees),
                }
    print(pd.DataFrame(results).round(3).to_string())
