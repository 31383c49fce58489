"""From a command to its function. Each of those imports heavy modules only after the config has been checked."""

from collections.abc import Callable, Sequence

from omegaconf import OmegaConf

from windexp.cli import operating, stores, studying, terminal
from windexp.cli.configuration import Arguments
from windexp.cli.main import COMMANDS

GROUPS = ("site", "split", "model", "horizon", "seed", "experiment")
STEPS: dict[str, Callable[[Arguments], int | None]] = {
    name: getattr(module, name)
    for module in (studying, operating, stores)
    for name in COMMANDS
    if hasattr(module, name)
}


def run(command: str, words: Sequence[str]) -> int | None:
    if command == "ui":
        stores.ui(words)
        return 0
    arguments = Arguments.parse(words)
    if arguments.help:
        terminal.say(f"windexp {command} [key=value ...]\n\n{COMMANDS[command]}.\n\nGroups, chosen as group=option:")
        for group in GROUPS:
            terminal.say(f"  {group}: {', '.join(arguments.options(group))}")
        terminal.say("\nSettings, changed as key.subkey=value (`--cfg job` shows them all):")
    if arguments.help or arguments.show_config:
        values = arguments.compose()
        hidden = ("baselines", "questions") if arguments.help else ()
        terminal.say(OmegaConf.to_yaml(OmegaConf.masked_copy(values, [str(k) for k in values if k not in hidden])))
        return 0
    return STEPS[command](arguments)
