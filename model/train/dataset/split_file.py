"""The user's own account of which case is whose, and which part it belongs to."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from model.errors import Refused
from model.train.dataset.cases import Case, Part, stem
from model.train.dataset.description import read_json

PARTS: dict[str, Part] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def read_split(path: Path, cases: Sequence[Case]) -> dict[str, Part]:
    """Each listed case's part, from JSON lists or a CSV with the columns `case` and `split`."""
    pairs = _json_pairs(path) if path.suffix.casefold() == ".json" else _column(path, "split")
    parts: dict[str, Part] = {}
    for name, word in _by_case_name(pairs, cases, path, strict=True):
        if (part := PARTS.get(word.casefold())) is None:
            raise Refused(f"{path} puts {name} in '{word}', which is not train, val or test.")
        if parts.setdefault(name, part) != part:
            raise Refused(f"{path} puts {name} in both {parts[name]} and {part}.")
    if "train" not in parts.values():
        raise Refused(f"{path} lists no case for training.")
    return parts


def read_patients(path: Path, cases: Sequence[Case]) -> dict[str, str]:
    """Each listed case's patient, if the file is a CSV with the columns `case` and `patient`."""
    if path.suffix.casefold() == ".json":
        return {}
    pairs = _by_case_name(_column(path, "patient", optional=True), cases, path, strict=False)
    return {name: patient.casefold() for name, patient in pairs if patient}


def _by_case_name(
    pairs: Iterator[tuple[str, str]], cases: Sequence[Case], path: Path, *, strict: bool
) -> Iterator[tuple[str, str]]:
    """A case may be listed by its own name or by that of one of its files."""
    names = {stem(f).casefold(): case.name for case in cases for f in (*case.images, case.label)}
    names |= {case.name.casefold(): case.name for case in cases}
    for listed, value in pairs:
        if name := names.get(stem(Path(listed.replace("\\", "/"))).casefold()):
            yield name, value
        elif strict:
            raise Refused(f"{path} lists '{listed}', which is no case of the dataset.")


def _json_pairs(path: Path) -> Iterator[tuple[str, str]]:
    split = read_json(path)
    if isinstance(split, list) and split:  # nnU-Net's folds
        split = split[0]
    if not isinstance(split, dict):
        raise Refused(f'{path} must hold lists of cases, as in {{"train": […], "val": […]}}.')
    for part, names in split.items():
        if isinstance(names, list):
            yield from ((str(name).strip(), part.strip()) for name in names)


def _column(path: Path, column: str, *, optional: bool = False) -> Iterator[tuple[str, str]]:
    """Each row's case and `column`, below the first row that names both."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        delimiter = max(",;\t", key=text.count)
        table = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = iter([[" ".join(cell.split()) for cell in row] for row in table])
    except (OSError, UnicodeError, csv.Error) as error:
        raise Refused(f"{path} cannot be read as CSV in UTF-8: {error}.") from error
    headers = ([re.sub(r"[ _]?id$", "", name.casefold()) for name in row] for row in rows)
    if header := next((names for names in headers if {"case", column} <= {*names}), None):
        for row in (dict(zip(header, row, strict=False)) for row in rows if any(row)):
            yield row.get("case", ""), row.get(column, "")
    elif not optional:
        raise Refused(f"{path} must name the columns `case` and `{column}`.")
