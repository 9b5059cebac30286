"""A cohort given as a CSV list of `id`, `path` and `series`, as a spreadsheet saves it."""

import re
from dataclasses import replace
from pathlib import Path

from model.cases.case import Case
from model.cases.names import scan_stem
from model.errors import Refused
from model.tables import UnknownLetters, read_table

LIST_SUFFIXES = (".csv", ".tsv", ".txt")
_COLUMNS = {
    "id": ("case", "caseid"),
    "path": ("file", "folder", "filepath", "scanpath"),
    "series": ("seriesnumber", "seriesdescription"),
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
