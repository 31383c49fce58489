"""A command's arguments, which are Hydra's."""

import argparse
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn
from unittest import mock

from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser

from windexp.api.composing import CONF, Overrides, config_errors, group_of, key_of
from windexp.errors import WindexpError

if TYPE_CHECKING:
    from windexp.api.config import Config

JOB_GROUPS = ("model", "horizon", "seed")
REPEATED_KEYS = ("site", "split", "name", "target", "issue", "experiment", "output", "units", "thresholds")
WITHOUT_A_SPLIT = ("forecast", "downscale", "promote", "verify")


@dataclass(frozen=True)
class Arguments:
    overrides: Overrides
    flags: argparse.Namespace

    @classmethod
    def parse(cls, words: Sequence[str]) -> Arguments:
        flags = _parser().parse_intermixed_args(words)
        folders = {"--config-dir": flags.config_dir, "--config-path": flags.config_path}
        for flag, folder in folders.items():
            if folder and not Path(folder).expanduser().is_dir():
                raise WindexpError(f"{flag} {folder} is not a folder.")
        if not flags.shell_completion and (
            loose := [w for w in flags.overrides if "=" not in w and not w.startswith("~")]
        ):
            raise WindexpError(f"{loose[0]!r} is not of the form key=value. Quote a value that has spaces.")
        if flags.experimental_rerun:
            raise WindexpError(
                "--experimental-rerun needs a pickled config. Repeat the command with rerun=true instead."
            )
        config_dir, config_path = (
            Path(folder).expanduser().resolve() if folder else None for folder in folders.values()
        )
        config_name = (flags.config_name or "config").removesuffix(".yaml")
        return cls(Overrides(tuple(flags.overrides), config_dir, config_path or CONF, config_name), flags)

    @property
    def typed(self) -> tuple[str, ...]:
        return self.overrides.typed

    def only(self, typed: Sequence[str]) -> Arguments:
        return replace(self, overrides=self.overrides.only(typed))

    def hydra(self, command: str) -> Hydra:
        return Hydra(command, self.overrides.loader())

    def config(self) -> Config:
        composed = self.overrides.compose()
        from windexp.api.config import Config

        return Config.of(composed, self.overrides.keys)

    def common_to_jobs(self) -> Arguments:
        """Without what the jobs of a sweep may differ in."""
        swept = [
            one for one in self.typed if group_of(one) in JOB_GROUPS and len(self.overrides.only([one]).expanded()) > 1
        ]
        return self.only([one for one in self.typed if one not in swept and group_of(one) != "model"])

    def by_site(self) -> list[Arguments]:
        """One for each combination of the sweeps over anything but a job's own settings."""
        of_jobs = [override for override in self.typed if group_of(override) in JOB_GROUPS]
        others = self.overrides.only([override for override in self.typed if override not in of_jobs])
        return [self.only([*one.typed, *of_jobs]) for one in others.expanded()]

    @property
    def names_horizons(self) -> bool:
        return any(group_of(override) == "horizon" for override in self.typed)

    def next_command(self, command: str, *more: str) -> str:
        """The command line of a next step on the same site, split and study."""
        kept = [override for override in self.typed if group_of(override) in REPEATED_KEYS]
        if command in WITHOUT_A_SPLIT or "split" in map(key_of, more):
            kept = [override for override in kept if group_of(override) != "split"]
        flags = {name: getattr(self.flags, name) for name in ("config_dir", "config_path", "config_name")}
        folders = [word for name, value in flags.items() if value for word in (f"--{name.replace('_', '-')}", value)]
        return shlex.join(["windexp", command, *folders, *kept, *more])

    def show_what_hydra_is_asked(self, command: str) -> bool:
        """For `--cfg`, `--info`, `--hydra-help` and `--shell-completion`. Returns whether any was given."""
        flags, name, overrides = self.flags, self.overrides.config_name, self.overrides.for_hydra()
        if (flags.resolve or flags.package) and not flags.cfg:
            raise WindexpError("--resolve and --package go with --cfg. Add --cfg job.")
        with config_errors():
            if flags.hydra_help:
                self.hydra(command).hydra_help(name, _parser(), flags)
            elif flags.cfg:
                self.hydra(command).show_cfg(name, overrides, flags.cfg, flags.package, flags.resolve)
            elif flags.info:
                self.hydra(command).show_info(flags.info, name, overrides)
            elif flags.shell_completion:
                if "COMP_LINE" in os.environ:  # Hydra would take the command's name for an override
                    os.environ["COMP_LINE"] = re.sub(r"^(\S*windexp) +[a-z]+ ", r"\1 ", os.environ["COMP_LINE"])
                with _any_help():
                    self.hydra(command).shell_completion(name, overrides)
            else:
                return False
        return True


def _parser() -> argparse.ArgumentParser:
    def refuse(message: str) -> NoReturn:
        raise WindexpError(f"{message}. Settings are written as key=value: see --help.")

    with _any_help():
        parser = get_args_parser()
    parser.error = refuse  # type: ignore[method-assign]
    return parser


def _any_help() -> AbstractContextManager[object]:
    """argparse insists that help is a string, and Hydra's for --shell-completion is not."""
    return mock.patch.object(argparse.ArgumentParser, "_check_help")
