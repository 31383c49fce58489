"""A site as the user describes it, and its data on the hourly grid."""

import logging
from pathlib import Path

from pydantic import Field, InstanceOf

from windexp.data.power import check_power
from windexp.data.quality.assessment import QualityRules, learn_references
from windexp.data.quality.faults import LAST_HOUR, DateRange
from windexp.data.readers.turbine import read_turbine_curve
from windexp.data.source import Source
from windexp.data.tables import Tables
from windexp.data.targets import MAIN_TARGETS, POWER, WIND_SPEED
from windexp.data.turbine import TurbineCurve
from windexp.errors import WindexpError
from windexp.progress import progress
from windexp.samples.asof import AsOf, Schema
from windexp.samples.history import History
from windexp.samples.holdout import AnySplit
from windexp.samples.schedule import Schedule
from windexp.samples.site_fit import fitted_history
from windexp.settings import Events, IssueSettings, Name, Settings, TargetName, slug

log = logging.getLogger(__name__)

DELAYS = ("delay_hours", "observation_delay_hours")
SETUP = ("target", "issue", "live_observations", "day_ahead")  # which forecast is made


class SiteSettings(Settings):
    """A field that is left unset takes what the store remembers of the site, and only then its default."""

    source: InstanceOf[Source]
    given_name: Name | None = Field(None, alias="name")
    delay_hours: float = Field(24, ge=0, le=240)
    observation_delay_hours: float = Field(0, ge=0, le=240)
    exclude: tuple[DateRange, ...] = ()
    accept: tuple[DateRange, ...] = ()
    live_observations: bool = True
    power_unit: str | None = Field(None, max_length=20)  # a label: power is never converted
    power_curve: Path | TurbineCurve | None = None
    events: Events = {}
    target: TargetName | None = None  # by default the wind speed or, where none is observed, the power
    issue: IssueSettings = IssueSettings()
    day_ahead: bool = False
    stated_keys: tuple[str, ...] = ()  # settings of the source that the user has stated, even if as their default

    @property
    def name(self) -> str:
        try:
            return self.given_name or slug(self.source.default_name())
        except ValueError:
            raise WindexpError("No name can be made from this site's folder. Set site.name.") from None

    @property
    def rules(self) -> QualityRules:
        return QualityRules(target=self.target or WIND_SPEED.name, exclude=self.exclude, accept=self.accept)

    @property
    def schedule(self) -> Schedule:
        return Schedule(**dict(self.issue), day_ahead=self.day_ahead)

    @property
    def unit(self) -> str:
        """Of the target."""
        return (self.power_unit or POWER.unit) if self.target == POWER.name else WIND_SPEED.unit

    def turbine_curve(self) -> TurbineCurve | None:
        return (
            read_turbine_curve(self.power_curve.expanduser())
            if isinstance(self.power_curve, Path)
            else self.power_curve
        )

    def with_setup(self, target: TargetName | None, issue: IssueSettings | None) -> SiteSettings:
        """What is None stays unstated."""
        stated = {"target": target, "issue": issue}
        return self.model_copy(update={key: value for key, value in stated.items() if value is not None})

    def with_target(self, tables: Tables) -> SiteSettings:
        """With the target that these tables allow."""
        observed = [name for name in MAIN_TARGETS if name in tables.observations and tables.observations[name].count()]
        target = self.target or observed[0]
        if target == POWER.name and target not in observed and self.power_curve:
            log.info(
                "No power is observed, so the wind is learned and scored, and site.power_curve turns it into power."
            )
            target = WIND_SPEED.name
        if target == POWER.name:
            check_power(tables, self.exclude)
        elif target not in observed:
            raise WindexpError("The observations have no wind_speed. Add it, or set target=power.")
        return self.model_copy(update={"target": target})

    def read(self) -> Tables:
        progress("Reading the data")
        return self.source.read()

    def try_to_fetch(self, delay_hours: float) -> list[str]:
        """For steps that can go on with the data at hand. Returns what went wrong, if anything."""
        try:
            self.source.fetch(delay_hours)
        except WindexpError as error:
            return [f"The data could not be updated in full: {error}"]
        return []

    def history(self, tables: Tables, split: AnySplit | None) -> History:
        """Judged by what was normal in the split's training period or, without a split, in the whole record."""
        rules = learn_references(tables, self.rules, self.delay_hours, split.hours("train")[1] if split else LAST_HOUR)
        reads_observations = self.live_observations and (split.reads_observations if split else True)
        delays = self.delay_hours, self.observation_delay_hours
        return fitted_history(tables, Schema.of(tables, *delays, reads_observations, rules, self.schedule), split)

    def target_history(self, tables: Tables) -> History:
        """Just enough to see which hours have targets, before there is a split."""
        schema = Schema.of(tables, self.delay_hours, self.observation_delay_hours, quality=self.rules)
        return History(AsOf(tables, schema.only_target()))
