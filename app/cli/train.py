"""The `train` command, which is `python -m model.train` under another name."""

from typer import Context

# Its many flags are declared, and paid for, only when it is the command that runs.
PASS_FLAGS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}


def train(context: Context) -> None:
    """Train a model on labelled scans."""
    from model.train.__main__ import app

    app(context.args, prog_name="bisegmamba train")
