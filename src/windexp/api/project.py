"""The user's project: the nearest folder, at or above the working one, that has a `conf/site`."""

from pathlib import Path

from windexp.errors import WindexpError

SITES = Path("conf", "site")


def project_conf() -> Path | None:
    here = Path.cwd()
    return next((folder / "conf" for folder in (here, *here.parents) if (folder / SITES).is_dir()), None)


def project_of(site: object) -> str:
    """`${project:NAME}` in a site's file, so that the project can be moved and used from its subfolders."""
    conf = project_conf()
    if conf is None or not (conf / "site" / f"{site}.yaml").is_file():
        raise WindexpError(f"The site {site} is not in this project. Change to its folder, or set site.path.")
    return str(conf.parent)
