"""Messages, passing states and tables on the terminal."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.status import Status
from rich.table import Table
from rich.text import Text

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

QUIET_SECONDS = 10
PIPED_WIDTH = 160


class Messages(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.status = Status("Starting", console=out)
        self.last_line = time.monotonic()
        self.said_once: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.name == "windexp.progress":
            self.status.update(Text(message))
            # A log file has no line to rewrite, so it gets a sign of life only when it has been quiet.
            if out.is_terminal or time.monotonic() - self.last_line < QUIET_SECONDS:
                return
            say(f"{message} ...")
        elif record.levelno < logging.WARNING:
            if message not in self.said_once:
                say(message)
        elif message not in self.said_once:
            label, colour = ("Error", "red") if record.levelno >= logging.ERROR else ("Note", "yellow")
            err.print(f"{label}: {message}", style=colour, soft_wrap=True)
        self.said_once.add(message)
        self.last_line = time.monotonic()


@contextmanager
def showing_progress() -> Iterator[None]:
    logger = logging.getLogger("windexp")
    if logger.handlers:
        yield
        return
    messages = Messages()
    logger.addHandler(messages)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    if out.is_terminal:
        messages.status.start()
    try:
        yield
    finally:
        messages.status.stop()
        logger.removeHandler(messages)
        logger.propagate = True


def say(message: str = "", style: str | None = None) -> None:
    out.print(message, style=style, soft_wrap=True)


def ask(question: str) -> str:
    for handler in logging.getLogger("windexp").handlers:
        if isinstance(handler, Messages):
            handler.status.stop()  # it would draw over the question
    return input(question)


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    table = Table(title=Text(title), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, min_width=len(title))
    for index, name in enumerate(header):
        table.add_column(Text(name), justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    console = out if out.is_terminal else Console(width=PIPED_WIDTH)
    console.print()
    console.print(table)
