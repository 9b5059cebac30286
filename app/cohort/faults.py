"""Faults that end a run, and faults as one line of text."""

from model.errors import Refused


class Stopped(Refused):
    """No other scan would fare better, so the run ends."""


def describe_os_error(error: OSError) -> str:
    return (
        f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror or error}."
    )


def printable(text: str) -> str:
    """File names and series descriptions must not steer the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)
