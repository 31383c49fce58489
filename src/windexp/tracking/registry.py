"""The registered model of a site, its versions and its aliases."""

from collections.abc import Mapping
from dataclasses import dataclass

from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from windexp.errors import WindexpError
from windexp.models.methods import CHAMPION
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

    def __str__(self) -> str:
        return f"{self.name} version {self.number}"

    @classmethod
    def of(cls, version: ModelVersion) -> "Version":
        tags = {key.removeprefix(PREFIX): value for key, value in version.tags.items()}
        return cls(version.name, str(version.version), version.run_id or "", tags)


class Registry:
    def __init__(self, store: Store, site: str) -> None:
        self.store, self.client, self.name = store, store.client, f"windexp-{site}"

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

    def register(self, run_id: str, tags: Mapping[str, str], description: str) -> Version:
        if self._model() is None:
            try:
                self.client.create_registered_model(self.name)
            except MlflowException:
                if self._model() is None:
                    raise
        source = f"{self.client.get_run(run_id).info.artifact_uri}/model"
        prefixed = {PREFIX + key: value for key, value in tags.items()}
        return Version.of(
            self.client.create_model_version(self.name, source, run_id, prefixed, description=description)
        )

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
