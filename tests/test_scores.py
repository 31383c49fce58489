import re

import numpy as np
import pytest
import scoringrules
from scipy.stats import norm

from windexp.models.emos import censored_normal_crps
from windexp.models.quantiles import DECILES, LEVELS, at_levels, exceedance, uncrossed
from windexp.report.words import answer
from windexp.verification.metrics import GainRow
from windexp.verification.scores import angle_between, brier, crps
from windexp.verification.uncertainty import gain

RANDOM = np.random.default_rng(0)
MEAN, SCALE, OBSERVED = RANDOM.uniform(-1, 6, 50), RANDOM.uniform(0.3, 3, 50), RANDOM.uniform(-1, 8, 50).clip(0)
QUANTILES = norm.ppf(LEVELS, MEAN[:, None], SCALE[:, None])


def test_crps_and_brier_agree_with_scoringrules():
    deciles = QUANTILES[:, DECILES]
    assert crps(deciles, OBSERVED) == pytest.approx(scoringrules.crps_quantile(OBSERVED, deciles, LEVELS[DECILES]))
    probability, happened = exceedance(QUANTILES, 4), (OBSERVED > 4).astype(float)
    assert brier(probability, happened) == pytest.approx(scoringrules.brier_score(happened, probability))


def test_the_censored_crps_agrees_with_scoringrules_and_with_its_derivatives():
    value, by_mean, by_scale = censored_normal_crps(MEAN, SCALE, OBSERVED)
    assert value == pytest.approx(scoringrules.crps_cnormal(OBSERVED, MEAN, SCALE, lower=0.0))
    assert by_mean == pytest.approx((censored_normal_crps(MEAN + 1e-6, SCALE, OBSERVED)[0] - value) / 1e-6, abs=1e-4)
    assert by_scale == pytest.approx((censored_normal_crps(MEAN, SCALE + 1e-6, OBSERVED)[0] - value) / 1e-6, abs=1e-4)


def test_other_levels_and_probabilities_are_exact_for_a_normal():
    levels = [0.001, 0.33, 0.975]
    assert at_levels(QUANTILES, levels) == pytest.approx(norm.ppf(levels, MEAN[:, None], SCALE[:, None]))
    assert exceedance(QUANTILES, 5) == pytest.approx(norm.sf(5, MEAN, SCALE))


def test_uncrossing_keeps_the_median():
    crossed = RANDOM.normal(size=(20, len(LEVELS)))
    assert (np.diff(uncrossed(crossed)) >= 0).all()
    assert (uncrossed(crossed)[:, 6] == crossed[:, 6]).all()


def test_directions_are_scored_the_short_way_round():
    assert angle_between(np.array([350, 0, 90]), np.array([10, 360, 270])).tolist() == [20, 0, 180]


def test_the_interval_of_a_gain_holds_when_errors_persist_for_days():
    random, day, held = np.random.default_rng(1), np.repeat(np.arange(240), 24), 0
    for _ in range(100):
        weather = np.repeat(random.uniform(0.2, 1.8, (2, 120)), 48, axis=1)
        result = gain(0.9 * weather[0], weather[1], day)
        held += result.low <= 0.1 <= result.high
    assert held >= 88


@pytest.mark.parametrize(
    ("numbers", "words"),
    [
        ((0.05, 0.02, 0.08), "Yes: .* 5.0% below"),
        ((-0.05, -0.08, -0.02), "No: .* 5.0% above"),
        ((0.01, -0.02, 0.03), "No clear"),
    ],
)
def test_an_answer_follows_its_interval(numbers, words):
    assert re.match(
        words, answer(GainRow(method="a", against="b", **dict(zip(("gain", "low", "high"), numbers, strict=True))))
    )
