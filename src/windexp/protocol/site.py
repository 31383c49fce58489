"""A site as the user describes it, and its data on the hourly grid."""

from pydantic import Field, InstanceOf

from windexp.data.quality.assessment import QualityRules, learn_references
from windexp.data.quality.faults import LAST_HOUR, DateRange
from windexp.data.source import Source
from windexp.data.tables import Tables
from windexp.errors import WindexpError
from windexp.progress import progress
from windexp.samples.asof import AsOf, Schema
from windexp.samples.history import History
from windexp.samples.holdout import AnySplit
from windexp.settings import Name, Settings, slug

DELAYS = ("delay_hours", "observation_delay_hours")


class SiteSettings(Settings):
    """A field that is left unset takes what the store remembers of the site, and only then its default."""

    source: InstanceOf[Source]
    given_name: Name | None = Field(None, alias="name")
    delay_hours: float = Field(24, ge=0, le=240)
    observation_delay_hours: float = Field(0, ge=0, le=240)
    exclude: tuple[DateRange, ...] = ()
    accept: tuple[DateRange, ...] = ()
    stated_keys: tuple[str, ...] = ()  # settings of the source that the user has stated, even if as their default

    @property
    def name(self) -> str:
        try:
            return self.given_name or slug(self.source.default_name())
        except ValueError:
            raise WindexpError("No name can be made from this site's folder. Set site.name.") from None

    @property
    def rules(self) -> QualityRules:
        return QualityRules(exclude=self.exclude, accept=self.accept)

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
        reads_observations = split.reads_observations if split else True
        schema = Schema.of(tables, self.delay_hours, self.observation_delay_hours, reads_observations, rules)
        return History(AsOf(tables, schema))

    def target_history(self, tables: Tables) -> History:
        """Just enough to see which hours have targets, before there is a split."""
        schema = Schema.of(tables, self.delay_hours, self.observation_delay_hours, quality=self.rules)
        return History(AsOf(tables, schema.only_target()))
