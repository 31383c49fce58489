"""The `windexp` command."""

import logging
import os
import sys
from collections.abc import Sequence

from windexp import __version__
from windexp.cli.help import COMMANDS, usage
from windexp.cli.process import prepare_process


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if "--version" in words and words[0] != "ui":
        print(f"windexp {__version__}")
        return 0
    if words[0] in ("-h", "--help"):
        print(usage())
        return 0
    if words[0] in ("-sc", "--shell-completion", "--hydra-help"):  # these are the same for every command
        words.insert(0, "train")
    if words[0] not in COMMANDS:
        print(f"Error: {words[0]} is not a command.\n\n{usage()}", file=sys.stderr)
        return 2

    prepare_process()
    from windexp.cli import commands, terminal
    from windexp.errors import WindexpError

    log = logging.getLogger(__name__)
    with terminal.showing_progress():
        try:
            return commands.run(words[0], words[1:])
        except KeyboardInterrupt:
            log.error("Interrupted. Repeat the command to go on: finished runs are kept.")
            return 130
        except (WindexpError, OSError) as error:
            if os.environ.get("WINDEXP_DEBUG"):
                raise
            log.error(f"{error}. Check its permissions and the free space." if isinstance(error, OSError) else error)
            return 1
