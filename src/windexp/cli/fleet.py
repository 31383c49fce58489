"""One `forecast` or `verify` for many sites. A failure at one does not stop the rest."""

import logging
import os
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from windexp.api.composing import key_of
from windexp.cli import terminal
from windexp.cli.arguments import Arguments
from windexp.cli.launching import Launcher
from windexp.cli.processes import in_processes, process_count
from windexp.cli.site_configs import SiteConfigs
from windexp.counts import counted
from windexp.errors import WindexpError
from windexp.progress import progress

log = logging.getLogger(__name__)

COMMANDS = ("forecast", "verify")
SITE_KEYS = ("site", "site.path", "site.station", "site.name")
STORE_LOGGERS = ("windexp.tracking.store", "windexp.tracking.database")  # what they say is of no one site


@dataclass
class Served:
    """What became of one site, as plain data that another process can send."""

    label: str  # as it was typed
    site: str = ""  # its name in the store, once it has been served
    folder: str = ""
    code: int = 1
    cells: dict[str, str] = field(default_factory=dict)  # its row of the summary
    messages: list[tuple[str, int, str]] = field(default_factory=list)  # each with its logger and level

    @property
    def failed(self) -> bool:
        return not self.site

    @property
    def status(self) -> str:
        if self.code:
            return "failed" if self.failed else "alarm"
        notes = sum(level >= logging.WARNING for _, level, _ in self.messages)
        return counted(notes, "note") if notes else "ok"


def by_site(arguments: Arguments, calls: Sequence[Arguments]) -> dict[str, list[Arguments]]:
    """The calls of a sweep, under the values that tell their sites apart."""
    sites: dict[str, list[Arguments]] = {}
    for call in calls:
        swept = [one for one in call.typed if key_of(one) in SITE_KEYS and one not in arguments.typed]
        if "site.name" in call.overrides.keys and any(key_of(one) != "site.name" for one in swept):
            raise WindexpError("Several sites cannot share a site.name. Leave it out, or give each site a config file.")
        of_site = sites.setdefault(" ".join(one.partition("=")[2].strip("'\"") for one in swept), [])
        if call.typed not in (other.typed for other in of_site):
            of_site.append(call)
    return sites


def serve(command: str, arguments: Arguments, sites: dict[str, list[Arguments]], launcher: Launcher) -> int:
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")  # with a server, two lines a site
    served: list[Served] = []
    for one in _launched(command, sites, launcher) if launcher.is_needed else _served(command, sites):
        for logger, level, message in one.messages:
            log.log(level, message if logger in STORE_LOGGERS else f"{one.site or one.label}: {message}")
        served.append(one)
        progress(f"Served {len({one.label for one in served})} of {len(sites)} sites")
    served.sort(key=lambda one: list(sites).index(one.label))
    _show(command, served)
    clashes = _name_clashes(served)
    for clash in clashes:
        log.error(clash)
    if failed := list(dict.fromkeys(one.label for one in served if one.failed)):
        log.error(f"{len(failed)} of {len(sites)} sites failed: {', '.join(failed)}.")
    if command == "forecast" and len(failed) < len(sites):
        terminal.say(f"Next, once observations have arrived: {arguments.next_command('verify')}")
    return 1 if failed or clashes else max(one.code for one in served)


def _served(command: str, sites: dict[str, list[Arguments]]) -> Iterator[Served]:
    """A site's calls stay in one process and in order, as they write the same files."""
    work, labelled_calls = partial(_serve_site, command, SiteConfigs()), list(sites.items())
    if (processes := process_count(len(sites))) == 1:
        for site in labelled_calls:
            yield from work(site)
        return
    for (label, _), served in in_processes(work, labelled_calls, processes):
        cause = "Its process was killed or crashed. Check the free memory, and run this site alone."
        yield from served or [Served(label, messages=[(__name__, logging.ERROR, cause)])]


def _launched(command: str, sites: dict[str, list[Arguments]], launcher: Launcher) -> Iterator[Served]:
    """Hydra gives up a whole sweep for one job that does not compose, so those jobs are kept from it."""
    tasks, overrides = [], []
    for label, calls in sites.items():
        for call in calls:
            task = partial(_serve_call, command, SiteConfigs(), label, call)
            try:
                call.overrides.compose()
            except Exception:  # the task meets the same error, and reports it
                yield task()
            else:
                tasks.append(task)
                overrides.append(call.common_to_jobs().overrides)
    if tasks:
        yield from launcher.launch(tasks, overrides)


def _serve_site(command: str, configs: SiteConfigs, site: tuple[str, list[Arguments]]) -> list[Served]:
    label, calls = site
    return [_serve_call(command, configs, label, call) for call in calls]


def _serve_call(command: str, configs: SiteConfigs, label: str, call: Arguments) -> Served:
    served = Served(label)
    with _collecting(served.messages):
        try:
            config = configs.of(call.overrides)
            from windexp.cli import operating

            step = operating.forecast_among_many if command == "forecast" else operating.verify_among_many
            served.site, served.folder, served.code, served.cells = step(call, config)
        except Exception as error:  # a site's own source or model can fail in any way
            log.error(_explained(error))
    return served


def _explained(error: Exception) -> str:
    if os.environ.get("WINDEXP_DEBUG"):
        return "".join(traceback.format_exception(error)).rstrip()
    if isinstance(error, WindexpError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error}. Check its permissions and the free space."
    return f"Unexpected {type(error).__name__}: {str(error).rstrip('.')}. Set WINDEXP_DEBUG=1 to see where."


class _Collector(logging.Handler):
    def __init__(self, messages: list[tuple[str, int, str]]) -> None:
        super().__init__()
        self.messages = messages

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != "windexp.progress":
            self.messages.append((record.name, record.levelno, record.getMessage()))


@contextmanager
def _collecting(messages: list[tuple[str, int, str]]) -> Iterator[None]:
    logger = logging.getLogger("windexp")
    handlers, level, propagate = logger.handlers, logger.level, logger.propagate
    logger.handlers, logger.propagate = [_Collector(messages)], False
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)


def _name_clashes(served: Sequence[Served]) -> list[str]:
    first: dict[str, str] = {}
    return [
        f"{first[one.folder]} and {one.label} are both the site {one.site}, so {one.folder} holds the files of only "
        "one. List it once, or give each a name of its own."
        for one in served
        if not one.failed and first.setdefault(one.folder, one.label) != one.label
    ]


def _show(command: str, served: Sequence[Served]) -> None:
    columns = list(dict.fromkeys(name for one in served for name in one.cells))
    rows = [[one.site or one.label, one.status, *(one.cells.get(name, "") for name in columns)] for one in served]
    terminal.show_table(f"{command.capitalize()}, by site", ["site", "status", *columns], rows, 2)
    for parent in dict.fromkeys(Path(one.folder).parent for one in served if not one.failed):
        terminal.say(f"Wrote to a folder for each site in {parent}")
