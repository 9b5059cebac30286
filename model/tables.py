"""CSV files: read as spreadsheets save them, and written so that none takes text for a formula."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from model.errors import Refused

Cell = str | float | bool | None
Row = dict[str, Cell]
Columns = Mapping[str, Collection[str]]  # each column's name, and what else a header may call it

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those that Excel saves
# Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
_FORMULA_START = re.compile(r"(^|;)(?=[\s\"]*[-=+@])")
_LETTER_PAST_ASCII = re.compile(r"[^\W\x00-\x7f\xb2\xb3]")  # a square or cube is no letter


class UnknownLetters(Refused):
    def __init__(self, file: Path) -> None:
        super().__init__(
            f"{file.name} does not say how its letters are encoded; save it as CSV UTF-8."
        )


@dataclass(frozen=True)
class Table:
    rows: dict[int, dict[str, str]]  # by line, with the known columns alone
    others: dict[int, dict[str, str]]  # by line, every other column that has a title
    overlong: list[int]  # the lines with more cells than the header
    unicode: bool  # or else read as Windows-1252, which other code pages pass for


def read_table(file: Path, columns: Columns, required: Collection[str]) -> Table | None:
    """The rows below the first that names the `required` columns; None if no row does."""
    import charset_normalizer  # the gateway and the training loop only write tables

    try:
        text = charset_normalizer.from_path(file, cp_isolation=_ENCODINGS).best()
    except OSError as error:
        raise Refused(f"{file} cannot be read: {error.strerror}.") from error
    if text is None:
        raise UnknownLetters(file)
    for delimiter in ",;\t|":
        lines = _lines(str(text), delimiter, file)
        for top, names in lines.items():
            header = _header(names, columns, file)
            if header.keys() >= {*required}:
                body = {n: row for n, row in lines.items() if n > top and any(row) and row != names}
                others = _others(names, header)
                return Table(
                    {n: _named(row, header) for n, row in body.items()},
                    {n: _named(row, others) for n, row in body.items()},
                    [n for n, row in body.items() if any(row[len(names) :])],
                    text.encoding != "cp1252",
                )
    return None


def plain_header(title: str) -> str:
    """What "Patient ID" and "patient_id" have in common."""
    return re.sub(r"[\W_]", "", title).casefold()


def _lines(text: str, delimiter: str, file: Path) -> dict[int, list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        return {reader.line_num: [cell.strip() for cell in row] for row in reader}  # noqa: B035
    except csv.Error as error:
        raise Refused(f"Line {reader.line_num} of {file.name} is not valid CSV.") from error


def _header(cells: list[str], columns: Columns, file: Path) -> dict[str, int]:
    """Each known column's position. A column's own name wins over its other names."""
    names = list(map(plain_header, cells))
    header = {}
    for column, others in columns.items():
        wanted = [column] if column in names else others
        found = [at for at, name in enumerate(names) if name in wanted]
        if len(found) > 1:
            raise Refused(f"{file.name} has several columns that could be '{column}'; keep one.")
        if found:
            header[column] = found[0]
    return header


def _others(titles: list[str], header: dict[str, int]) -> dict[str, int]:
    """A title that is repeated gains its column's number."""
    return {
        f"{title}_{at + 1}" if title in titles[:at] else title: at
        for at, title in enumerate(titles)
        if title and at not in header.values()
    }


def _named(cells: list[str], header: dict[str, int]) -> dict[str, str]:
    return {name: cells[at] for name, at in header.items() if at < len(cells)}


def to_csv(rows: Iterable[Mapping[str, Cell]]) -> bytes:
    """The columns are those of all rows, in order of appearance; a missing value is empty.

    Excel garbles accented names without a byte-order mark, and some other readers trip over one,
    so only a table with such letters has it.
    """
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    content = text.getvalue()
    accented = not content.isascii() and _LETTER_PAST_ASCII.search(content)
    return content.encode("utf-8-sig" if accented else "utf-8", errors="replace")


def _cell(value: Cell) -> Cell:
    if isinstance(value, bool):
        return str(value).lower()
    return _FORMULA_START.sub(r"\1'", value) if isinstance(value, str) else value
