"""Counts in words."""


def counted(number: int, noun: str) -> str:
    """As in "1 bad run" and "1,200 bad runs"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def they_are(number: int) -> str:
    return "it is" if number == 1 else "they are"
