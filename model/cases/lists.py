"""The user's own lists, as a spreadsheet saves them: of scans, and of cases' patients and parts."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from model.cases.case import Case
from model.cases.names import file_stem, scan_stem
from model.cases.patients import Split
from model.errors import Refused
from model.schemas import read_json
from model.tables import UnknownLetters, read_table

LIST_SUFFIXES = (".csv", ".tsv", ".txt")
_COLUMNS = {
    "id": ("case", "caseid"),
    "path": ("file", "folder", "filepath", "scanpath"),
    "series": ("seriesnumber", "seriesdescription"),
}
PARTS_BY_WORD: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def read_list(file: Path, series: str | None, *, several_channels: bool) -> list[Case]:
    """Paths are relative to the list. A row's series overrides `series`.

    Rows may share an id only to name one scan's several channels.
    """
    table = read_table(file, _COLUMNS, required=["path"])
    if table is None:
        raise Refused(
            f"{file.name} has no header row with a 'path' column (and 'id' and 'series')."
        )
    if table.overlong:  # as a comma in a path would make it
        raise Refused(f"Line {table.overlong[0]} of {file.name} has more cells than the header.")
    if not table.unicode:
        _check_letters(list(table.rows.values()), file)
    cases: dict[str | Path, Case] = {}
    for line, row in table.rows.items():
        if not row.get("path") and not row.get("id"):  # a note or a total
            continue
        # A row without a path has no sources, and so becomes that case's failure.
        sources = (_resolve(row["path"], file.parent),) if row.get("path") else ()
        path = sources[0] if sources else file
        case = Case(
            id=row.get("id") or scan_stem(path),
            path=path,
            sources=sources,
            # A column of numbers with gaps is saved as decimals by some tools.
            series=re.sub(r"^(\d+)[.,]0+$", r"\1", row.get("series", "")) or series,
            id_given=bool(row.get("id")),
            columns=tuple(table.others[line].items()),
        )
        if earlier := cases.get(case.identity):
            if not (several_channels and case.id_given):
                repeated = row.get("id") or row["path"]
                raise Refused(f"Line {line} of {file.name} repeats '{repeated}'; ids must differ.")
            case = replace(earlier, sources=earlier.sources + sources)
        cases[case.identity] = case
    if not cases:
        raise Refused(f"{file.name} lists no scans.")
    return list(cases.values())


def _check_letters(rows: list[dict[str, str]], file: Path) -> None:
    """Only a path that exists proves that its letters were read rightly."""
    letters = {letter for row in rows for letter in "".join(row.values())}
    paths = (row.get("path", "") for row in rows)
    proven = "".join(path for path in paths if _resolve(path, file.parent).exists())
    if not all(letter.isascii() or letter in proven for letter in letters):
        raise UnknownLetters(file)


def _resolve(cell: str, folder: Path) -> Path:
    """Takes paths as Windows writes and copies them too: with backslashes, and in quotes."""
    return (folder / Path(cell.strip('"').replace("\\", "/")).expanduser()).absolute()


def read_parts(path: Path, ids: Mapping[str, str], *, strict: bool = True) -> dict[str, Split]:
    """Each listed case's part, from JSON lists or a CSV with the columns `case` and `split`.

    `ids` gives the case for each name, in lower case, that it may be listed by.
    """
    pairs = _json_pairs(path) if path.suffix.casefold() == ".json" else _column(path, "split")
    parts: dict[str, Split] = {}
    for name, word in _by_case_name(pairs, ids, path, strict=strict):
        if (part := PARTS_BY_WORD.get(word.casefold())) is None:
            raise Refused(f"{path} puts {name} in '{word}', which is not train, val or test.")
        if parts.setdefault(name, part) != part:
            raise Refused(f"{path} puts {name} in both {parts[name]} and {part}.")
    if strict and "train" not in parts.values():
        raise Refused(f"{path} lists no case for training.")
    return parts


def read_patients(path: Path, ids: Mapping[str, str]) -> dict[str, str]:
    """Each listed case's patient, if the file is a CSV with the columns `case` and `patient`."""
    if path.suffix.casefold() == ".json":
        return {}
    pairs = _by_case_name(_column(path, "patient", optional=True), ids, path, strict=False)
    return {name: " ".join(patient.casefold().split()) for name, patient in pairs if patient}


def read_folds(path: Path, ids: Mapping[str, str]) -> dict[str, int]:
    """The fold that holds out each case, from nnU-Net's list or a CSV's column `fold`, if any."""
    pairs: list[tuple[str, str]] = []
    if path.suffix.casefold() != ".json":
        pairs = [pair for pair in _column(path, "fold", optional=True) if pair[1]]
    elif isinstance(listed := read_json(path), list):
        for number, parts in enumerate(listed):
            if not (isinstance(parts, dict) and isinstance(parts.get("val"), list)):
                raise Refused(f'Fold {number} of {path} has no list called "val".')
            pairs += [(str(name).strip(), str(number)) for name in parts["val"]]
    folds: dict[str, int] = {}
    for name, fold in _by_case_name(iter(pairs), ids, path, strict=True):
        if not (whole := re.fullmatch(r"(\d{1,6})([.,]0+)?", fold)):
            raise Refused(f"{path} gives {name} the fold '{fold}', which is no whole number.")
        if folds.setdefault(name, int(whole[1])) != int(whole[1]):
            raise Refused(f"{path} holds {name} out in more than one fold.")
    return folds


def _by_case_name(
    pairs: Iterator[tuple[str, str]], ids: Mapping[str, str], path: Path, *, strict: bool
) -> Iterator[tuple[str, str]]:
    for listed, value in pairs:
        written = listed.replace("\\", "/").casefold()
        if name := ids.get(written) or ids.get(file_stem(Path(written))):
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
