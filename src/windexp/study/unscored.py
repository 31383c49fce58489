"""A first model for a site whose record is too short for a study. Nothing is chosen, and nothing is scored."""

from collections.abc import Sequence

from windexp.models.baselines import Raw, RescaledRaw, VerifiedRatio
from windexp.models.methods import RAW, SELECTED
from windexp.samples.dataset import observed_table
from windexp.samples.horizons import Horizons
from windexp.selection.fitting import fit_job
from windexp.selection.jobs import Job, ModelSpec
from windexp.selection.ranking import Entry, Ranking, group_seeds
from windexp.serving.predictions import KEYS
from windexp.study.preparation import StudyData


def unscored_ranking(study: StudyData, hours: Sequence[int]) -> Ranking:
    """The raw forecast scaled by its verified ratio or, where no observation arrives in time, by its past one."""
    dataset, is_live = study.dataset, study.dataset.asof.schema.reads_observations
    scaled = ("verified_ratio", VerifiedRatio) if is_live else ("raw_rescaled", RescaledRaw)
    observed, entries = observed_table(dataset.samples("validation", hours)), {}
    for method, (name, kind) in {SELECTED: scaled, RAW: (RAW, Raw)}.items():
        spec = ModelSpec(_target_=f"{kind.__module__}.{kind.__name__}", name=name, role="baseline")
        job = Job(model=spec, horizon=Horizons(hours=list(hours)), seed=0)
        (candidate,) = group_seeds([(job, fit_job(dataset, job))])
        entries[method] = dict.fromkeys(hours, Entry([candidate], observed.merge(candidate.validation, on=KEYS)))
    return Ranking({hour: [] for hour in hours}, "mae", entries)
