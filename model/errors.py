"""The one family of errors that users are meant to read."""

from collections.abc import Sequence

MOST_LISTED = 5


class Refused(Exception):
    """Input that cannot be used. The message is one plain sentence that names the cause."""

    code = "refused"


def listed(items: Sequence[str]) -> str:
    """The first few of `items`, for a message."""
    more = f" and {len(items) - MOST_LISTED} more" if len(items) > MOST_LISTED else ""
    return ", ".join(items[:MOST_LISTED]) + more
