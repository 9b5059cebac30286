"""Faults that are no scan's own."""

from model.errors import Refused


class Stopped(Refused):
    """No other scan would fare better, so the run ends."""


def describe_os_error(error: OSError) -> str:
    return (
        f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror or error}."
    )
