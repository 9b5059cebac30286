"""A cohort given as a CSV list of `id`, `path` and `series`, as a spreadsheet saves it."""

import csv
import io
import re
from dataclasses import replace
from pathlib import Path

import charset_normalizer

from app.cohort.case import Case, scan_stem
from model.errors import Refused

LIST_SUFFIXES = (".csv", ".tsv", ".txt")
_COLUMNS = {
    "id": {"id", "case", "caseid"},
    "path": {"path", "file", "folder", "filepath", "scanpath"},
    "series": {"series", "seriesnumber", "seriesdescription"},
}


def read_list(file: Path, series: str | None, *, several_channels: bool) -> list[Case]:
    """Paths are relative to the list. A row's series overrides `series`.

    Rows may share an id only to name one scan's several channels.
    """
    cases: dict[str | Path, Case] = {}
    decoded = charset_normalizer.from_path(file, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None:
        raise _unknown_letters(file)
    rows = _rows(str(decoded), file)
    if decoded.encoding == "cp1252":
        _check_letters([row for _, row in rows], file)
    for line, row in rows:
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
    """Other code pages pass for Windows-1252. Only a path that exists proves its letters."""
    letters = {letter for row in rows for letter in "".join(row.values())}
    paths = (row.get("path", "") for row in rows)
    proven = "".join(path for path in paths if _resolve(path, file.parent).exists())
    if not all(letter.isascii() or letter in proven for letter in letters):
        raise _unknown_letters(file)


def _unknown_letters(file: Path) -> Refused:
    return Refused(f"{file.name} does not say how its letters are encoded; save it as CSV UTF-8.")


def _rows(text: str, file: Path) -> list[tuple[int, dict[str, str]]]:
    """The rows below the header, which is the first row with a `path` column."""
    for delimiter in ",;\t|":
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise Refused(f"Line {reader.line_num} of {file.name} is not valid CSV.") from error
        for index, (_, cells) in enumerate(rows):
            if "path" in (header := _header(cells, file)):
                body = [(line, row) for line, row in rows[index + 1 :] if row != cells]
                for line, row in body:
                    if any(row[len(cells) :]):
                        raise Refused(f"Line {line} of {file.name} has more cells than the header.")
                return [
                    (line, {name: row[at] for name, at in header.items() if at < len(row)})
                    for line, row in body
                ]
    raise Refused(f"{file.name} has no header row with a 'path' column (and 'id' and 'series').")


def _header(cells: list[str], file: Path) -> dict[str, int]:
    """Each known column's position. A column's own name wins over its other names."""
    names = [re.sub(r"[\W_]", "", cell).casefold() for cell in cells]
    header = {}
    for column, spellings in _COLUMNS.items():
        wanted = {column} if column in names else spellings
        found = [at for at, name in enumerate(names) if name in wanted]
        if len(found) > 1:
            raise Refused(f"{file.name} has several columns that could be '{column}'; keep one.")
        if found:
            header[column] = found[0]
    return header


def _resolve(cell: str, folder: Path) -> Path:
    """Takes paths as Windows writes and copies them too: with backslashes, and in quotes."""
    return (folder / Path(cell.strip('"').replace("\\", "/")).expanduser()).absolute()
