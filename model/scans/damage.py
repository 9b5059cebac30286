"""Turning whatever a parser raises on a damaged file into a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager

from model.errors import Refused


def truncated(what: str) -> Refused:
    return Refused(f"{what} is truncated: its data ends early, so copy or export it again.")


@contextmanager
def refusing_damage(what: str) -> Iterator[None]:
    """The parser's own words are dropped, since they may quote the patient's details."""
    try:
        yield
    except (Refused, MemoryError):
        raise
    except EOFError:
        raise truncated(what) from None
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise Refused(f"{what} cannot be read: {error.strerror}.") from None
        raise Refused(f"{what} is damaged and cannot be read.") from None
