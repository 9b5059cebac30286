"""The user's own account of which case is whose, and which part it belongs to."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from model.cases.names import file_stem
from model.errors import Refused
from model.tables import read_table
from model.train.dataset.cases import Case, Split
from model.train.dataset.description import read_json

PARTS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def read_split(path: Path, cases: Sequence[Case]) -> dict[str, Split]:
    """Each listed case's part, from JSON lists or a CSV with the columns `case` and `split`."""
    pairs = _json_pairs(path) if path.suffix.casefold() == ".json" else _column(path, "split")
    parts: dict[str, Split] = {}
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
    return {name: " ".join(patient.casefold().split()) for name, patient in pairs if patient}


def _by_case_name(
    pairs: Iterator[tuple[str, str]], cases: Sequence[Case], path: Path, *, strict: bool
) -> Iterator[tuple[str, str]]:
    """A case may be listed by its own name or by that of one of its files."""
    names = {
        file_stem(f).casefold(): case.name for case in cases for f in (*case.images, case.label)
    }
    names |= {case.name.casefold(): case.name for case in cases}
    for listed, value in pairs:
        if name := names.get(file_stem(Path(listed.replace("\\", "/"))).casefold()):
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
    """Each row's case and `column`."""
    columns = {name: [f"{name}id"] for name in ("case", column)}
    if table := read_table(path, columns, required=columns):
        yield from ((row.get("case", ""), row.get(column, "")) for row in table.rows.values())
    elif not optional:
        raise Refused(f"{path} must name the columns `case` and `{column}`.")
