"""Runs the command in this process, which spares each test the import of torch."""

import csv
import io
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest

from app.cli.main import main


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str


def run(*arguments):
    stdout, stderr = io.StringIO(), io.StringIO()
    with redirect_stdout(stdout), redirect_stderr(stderr), pytest.raises(SystemExit) as end:
        main(list(map(str, arguments)))
    return Ran(end.value.code, stdout.getvalue(), stderr.getvalue())


def succeed(*arguments):
    ran = run(*arguments)
    assert (ran.status, ran.stderr) == (0, "")
    return ran.stdout


def refusal(*arguments):
    """The one sentence of a command that must refuse."""
    ran = run(*arguments)
    assert ran.status == 2
    (sentence,) = ran.stderr.splitlines()
    assert sentence.endswith(".")
    return sentence


def table(out):
    """volumes.csv, by id."""
    with (out / "volumes.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len({row["id"] for row in rows}) == len(rows)
    return {row["id"]: row for row in rows}
