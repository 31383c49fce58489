"""What each ingredient of the default network is worth: the change in validation MAE and CRPS without it.

python benchmarks/ablation.py SHARED
"""

import sys
from pathlib import Path

import pandas as pd
from harness import SETS, site_arguments

from windexp.cli.arguments import Arguments
from windexp.samples.dataset import Dataset, observed_table
from windexp.selection.fitting import fit_job
from windexp.serving.predictions import averaged
from windexp.verification.scores import losses

WITHOUT = {
    "NWP values around the target, and the previous run": ["model.without=[context]"],
    "verified bias and ratios": ["model.without=[verified]", "model.first_guess=raw"],
    "the ratio-scaled first guess": ["model.first_guess=raw"],
    "the newest observations": ["model.without=[observed]"],
    "training on every hour to +72 h": ["horizon.train=scored"],
    "all networks but one": ["model.members=1"],
    "weight averaging": ["model.weight_averaging=0"],
    "input dropout": ["model.input_dropout=0", "model.slow_dropout=0"],
}
SEEDS = ("seed=s11", "seed=s23")


def ablate(folder: Path) -> dict[str, str]:
    config = Arguments.parse(site_arguments(folder)).config()
    dataset = Dataset(config.site.history(config.site.read(), config.split.dates()), config.split.dates())
    observed = observed_table(dataset.samples("validation", config.horizon.hours))

    def predictions(*overrides: str) -> list[pd.DataFrame]:
        return [fit_job(dataset, Arguments.parse([*overrides, seed]).config().job).validation for seed in SEEDS]

    def scores(tables: list[pd.DataFrame]) -> pd.Series:
        return sum(losses(table.merge(observed))[["mae", "crps"]].mean() for table in tables) / len(tables)

    network = predictions()
    variants = {name: predictions(*overrides) for name, overrides in WITHOUT.items()}
    variants["(with a blend with lightgbm)"] = [
        averaged(pair) for pair in zip(network, predictions("model=lightgbm"), strict=True)
    ]
    return {
        name: "{mae:+.1%} / {crps:+.1%}".format(**scores(tables) / scores(network) - 1)
        for name, tables in variants.items()
    }


if __name__ == "__main__":
    print(pd.DataFrame({name: ablate(Path(sys.argv[1]).resolve() / "data" / name) for name in SETS}).to_string())
