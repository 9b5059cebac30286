"""The one family of errors that users are meant to read."""


class Refused(Exception):
    """Input that cannot be used. The message is one plain sentence that names the cause."""

    code = "refused"
