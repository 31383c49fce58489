"""The registered model of a site, its versions and its aliases."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from windexp.errors import WindexpError
from windexp.models.methods import CHAMPION
from windexp.tracking import descriptions, lineage, pages
from windexp.tracking.runs import PREFIX
from windexp.tracking.store import Store

CHALLENGER = "challenger"


@dataclass(frozen=True)
class Version:
    name: str
    number: str
    run_id: str
    tags: dict[str, str]

    @property
    def identity(self) -> str:
        """What the ledger knows it by. Numbers are given out again after a deletion, and differ between stores."""
        return self.tags.get("identity", self.run_id)

    @property
    def study(self) -> str:
        return self.tags["study"]

    @property
    def page(self) -> str:
        return pages.version(self.name, self.number)

    def __str__(self) -> str:
        return f"{self.name} version {self.number}"

    @classmethod
    def of(cls, version: ModelVersion) -> Version:
        tags = {key.removeprefix(PREFIX): value for key, value in version.tags.items()}
        return cls(version.name, str(version.version), version.run_id or "", tags)


class Registry:
    def __init__(self, store: Store, site: str) -> None:
        self.store, self.client, self.site, self.name = store, store.client, site, f"windexp-{site}"

    def _model(self) -> RegisteredModel | None:
        try:
            return self.client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def aliases(self) -> dict[str, str]:
        model = self._model()
        return {alias: str(number) for alias, number in model.aliases.items()} if model else {}

    def versions(self) -> list[Version]:
        found = map(Version.of, self.client.search_model_versions(f"name = '{self.name}'"))
        return sorted(found, key=lambda version: int(version.number))

    def find(self, reference: str) -> Version | None:
        """By number or by alias."""
        number = self.aliases().get(reference, reference)
        return next((version for version in self.versions() if version.number == number), None)

    def get(self, reference: str) -> Version:
        if version := self.find(reference):
            return version
        versions = self.versions()
        if not versions:
            raise WindexpError(
                f"There is no registered model {self.name}. Run `windexp study` or `windexp select` for this site "
                "first, or name the site that you did it for."
            )
        known = ", ".join([*(version.number for version in versions), *self.aliases()])
        raise WindexpError(f"{self.name} has no version {reference}. Set version to one of {known}.")

    def register(self, run_id: str, tags: Mapping[str, str], description: str, members: Iterable[str] = ()) -> Version:
        """`members` is the ids of the training runs that won."""
        if (model := self._model()) is None:
            try:
                self.client.create_registered_model(self.name, description=descriptions.registered_model(self.site))
            except MlflowException:
                if self._model() is None:
                    raise
        elif not model.description:
            self.client.update_registered_model(self.name, descriptions.registered_model(self.site))
        source = f"{self.client.get_run(run_id).info.artifact_uri}/model"
        prefixed = {PREFIX + key: value for key, value in tags.items()}
        version = Version.of(
            self.client.create_model_version(self.name, source, run_id, prefixed, description=description)
        )
        model_id = lineage.log_model(self.client, self.name, version.number, run_id, members)
        self.tag(version, logged_model=model_id)
        return replace(version, tags=version.tags | {"logged_model": model_id})

    def description(self, version: Version) -> str:
        return self.client.get_model_version(self.name, version.number).description or ""

    def link_evaluation(self, version: Version, run_id: str, result: str) -> None:
        """Put the test's result on the pages of the version and of the run, and link each to the other."""
        run = self.client.get_run(run_id).info
        to_version = descriptions.evaluated_version(self.name, version.number, run)
        # The links go first, as the UI folds a run's description after a few lines.
        self.client.set_tag(run_id, descriptions.NOTE, descriptions.paragraphs(to_version, result))
        if model_id := version.tags.get("logged_model"):
            lineage.log_evaluated_model(self.client, run_id, model_id)
        description, links = self.description(version), descriptions.test_links(run)
        test = descriptions.paragraphs(result, links)
        self.client.update_model_version(self.name, version.number, descriptions.with_test(description, test))

    def assign_alias(self, version: Version) -> str:
        """A site's first selection becomes the champion, and a later one the challenger. Returns the alias."""
        alias = CHAMPION if self.aliases().get(CHAMPION, version.number) == version.number else CHALLENGER
        self.set_alias(alias, version)
        return alias

    def set_alias(self, alias: str, version: Version) -> None:
        self.client.set_registered_model_alias(self.name, alias, version.number)

    def drop_alias(self, alias: str) -> None:
        self.client.delete_registered_model_alias(self.name, alias)

    def tag(self, version: Version, **tags: str) -> None:
        for key, value in tags.items():
            self.client.set_model_version_tag(self.name, version.number, PREFIX + key, value)
