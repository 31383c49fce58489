"""What is shipped beside the code: the ranges of the dependencies, and the example site."""

import tomllib

from helpers import ROOT, config
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def test_the_constraints_pin_every_dependency_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            assert pins[canonicalize_name(requirement.name)] in requirement.specifier
    assert f"mlflow[auth]=={pins['mlflow']}" in (ROOT / "docker-compose.yml").read_text()


def test_champaign_comes_with_its_delay_its_split_and_its_credit():
    composed = config("site=champaign")
    site, split = composed.site, composed.split
    assert (site.name, site.delay_hours, str(split.test_start)[:10]) == ("champaign", 6, "2016-11-01")
    assert split.seen_before and "NOAA" in site.source.credits[0]
    assert site.read().observations.wind_speed.count() > 8000
    assert config("site=champaign", "split=auto").split.kind == "auto"
