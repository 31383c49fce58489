"""The configs of many sites, composed once where they differ only in a folder or a station."""

from typing import TYPE_CHECKING

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig

from windexp.api.composing import SWEPT_TEXT_KEYS, Overrides, config_errors

if TYPE_CHECKING:
    from windexp.api.config import Config


class SiteConfigs:
    def __init__(self) -> None:
        self._shared: dict[tuple[Overrides, tuple[str, ...]], DictConfig] = {}

    def of(self, overrides: Overrides) -> Config:
        of_site = overrides.only([one for one in overrides.typed if one.partition("=")[0] in SWEPT_TEXT_KEYS])
        shared = overrides.only([one for one in overrides.typed if one not in of_site.typed])
        if not of_site.typed:
            composed = overrides.compose()
        else:
            # Each site sets the same keys anew, so nothing of the one before is left.
            if (key := (shared, tuple(of_site.keys))) not in self._shared:
                self._shared[key] = shared.compose()
            composed = self._shared[key]
            with config_errors():
                parsed = OverridesParser.create().parse_overrides(of_site.for_hydra())
                ConfigLoaderImpl._apply_overrides_to_config(parsed, composed)
        from windexp.api.config import Config

        return Config.of(composed, overrides.keys)
