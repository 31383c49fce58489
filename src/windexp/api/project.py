"""The user's project: the nearest folder, at or above the working one, that has a `conf/site`."""

from pathlib import Path

import yaml
from omegaconf import MISSING, DictConfig, OmegaConf

from windexp.errors import WindexpError

SITES = Path("conf", "site")


def project_conf() -> Path | None:
    here = Path.cwd()
    return next((folder / "conf" for folder in (here, *here.parents) if (folder / SITES).is_dir()), None)


def _site_file(site: object) -> Path | None:
    conf = project_conf()
    return file if conf and (file := conf / "site" / f"{site}.yaml").is_file() else None


def project_of(site: object) -> str:
    """`${project:NAME}` in a site's file, so that the project can be moved and used from its subfolders."""
    if (file := _site_file(site)) is None:
        raise WindexpError(f"The site {site} is not in this project. Change to its folder, or set site.path.")
    return str(file.parents[len(SITES.parts)])


def check_filled_in(composed: DictConfig) -> None:
    """A `???` in the project's site file does not override a default, so Hydra alone would let it pass."""
    if (file := _site_file(OmegaConf.select(composed, "hydra.runtime.choices.site"))) is None:
        return
    required = _required_keys(yaml.safe_load(file.read_text(encoding="utf-8")), "site")
    if unset := [key for key in required if OmegaConf.select(composed, key, default=False) is None]:
        raise WindexpError(f"{file} has no value for {', '.join(unset)}. Replace each ??? there.")


def _required_keys(values: object, key: str) -> list[str]:
    if isinstance(values, dict):
        return [found for name, value in values.items() for found in _required_keys(value, f"{key}.{name}")]
    return [key] if values == MISSING else []
