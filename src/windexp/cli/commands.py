"""From a command to its function. Heavy modules are imported only once the overrides have been found to compose."""

from collections.abc import Callable, Sequence
from functools import partial

from windexp.api.composing import key_of
from windexp.cli import fleet, terminal
from windexp.cli.arguments import Arguments
from windexp.cli.command_help import command_help
from windexp.cli.launching import Launcher
from windexp.errors import WindexpError

SWEEP_BY_THEMSELVES = ("study", "backtest", "fetch")


def run(command: str, words: Sequence[str]) -> int:
    if command == "ui":
        from windexp.cli.stores import ui

        return ui(words)
    if command == "init":
        from windexp.cli.initialising import init

        return init(words)
    arguments = Arguments.parse(words)
    if arguments.flags.help:
        terminal.say(command_help(command, arguments.overrides))
        return 0
    if arguments.show_what_hydra_is_asked(command):
        return 0
    if command == "explain":  # a registered version holds its models by name, so these need no config
        arguments = arguments.only(
            [f"explain.models=[{o.partition('=')[2]}]" if key_of(o) == "model" else o for o in arguments.typed]
        )
    launcher = Launcher(arguments, command)
    if launcher.is_sweep:
        arguments = arguments.only([*launcher.swept, *arguments.typed])
    jobs = arguments.overrides.expanded()
    calls = [arguments.only(job.typed) for job in jobs]
    sites = fleet.by_site(arguments, calls) if command in fleet.COMMANDS and len(calls) > 1 else {"": calls}
    if max(map(len, sites.values())) > 1 and not launcher.is_sweep and command not in SWEEP_BY_THEMSELVES:
        raise WindexpError("A list of values is a sweep. Add -m to run it, or put one setting's list in brackets.")
    if len(sites) > 1:
        return fleet.serve(command, arguments, sites, launcher)

    if command == "train" and any(key.startswith("model.") for key in jobs[0].keys):
        jobs[0].compose()  # the launcher has not seen these keys, and a mistyped one should not wait for the imports
    from windexp.cli import operating, stores, studying

    trainers = {"study": studying.study, "train": studying.train}
    if command in trainers:
        return trainers[command](arguments, launcher)
    steps: dict[str, Callable[[Arguments], int | None]] = {
        "fetch": operating.fetch,
        "inspect": operating.inspect,
        "tune": studying.tune,
        "select": studying.select,
        "evaluate": studying.evaluate,
        "backtest": studying.backtest,
        "forecast": operating.forecast,
        "downscale": operating.downscale,
        "explain": operating.explain,
        "verify": operating.verify,
        "promote": operating.promote,
        "migrate": stores.migrate,
    }
    if command == "backtest":
        calls = arguments.by_site()
    codes = launcher.launch(
        [partial(steps[command], call) for call in calls], [call.common_to_jobs().overrides for call in calls]
    )
    return max(code or 0 for code in codes)
