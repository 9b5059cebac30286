"""A reader's measurements, from a table with a row for each artery or for each scan."""

import re
from pathlib import Path
from typing import get_args

from model.errors import Refused
from model.report.carotid.schema import Grade
from model.report.carotid.stenosis import grade_of
from model.tables import read_table
from model.train.evaluate.carotid.agreement import MEASUREMENTS, SIDES, STENOSIS, Sides, Values
from model.train.evaluate.patients import COLUMNS

_GRADE = "stenosis_grade"
_FIELDS = {name: [name.replace("_", "")] for name in (*MEASUREMENTS, _GRADE)}
_FIELDS[STENOSIS] += ["stenosis", "stenosispercent", "nascet", "nascetpercent"]
_FIELDS[_GRADE] += ["grade"]
_COLUMNS = {"id": COLUMNS["id"], "side": (), **_FIELDS} | {
    f"{side}_{field}": [text for name in names for text in (side + name, name + side)]
    for side in SIDES
    for field, names in _FIELDS.items()
}
_SIDE_WORDS = {word: side for side in SIDES for word in (side, side[0])}
_MISSING = {"", "-", "na", "n/a", "nan", "null", "#n/a"}
_OCCLUDED = re.compile(r"(near[- ]?)?occlu(ded|sion)")
_NUMBER = re.compile(r"(\d{1,6}([.,]\d*)?|[.,]\d+)\s*%?")
_GRADES: dict[str, Grade] = {grade: grade for grade in get_args(Grade)}


def read_reader(file: Path) -> Sides:
    table = read_table(file, _COLUMNS, required=["id"])
    if table is None:
        raise Refused(f"{file.name} has no header row with an 'id' column.")
    if table.overlong:
        raise Refused(f"Line {table.overlong[0]} of {file.name} has more cells than the header.")
    found: Sides = {}
    for line, row in table.rows.items():
        if not (case := row.get("id", "").removeprefix("'")):  # a note or a total
            continue
        where = f"Line {line} of {file.name}"
        for side, cells in _by_side(row, where).items():
            if (case, side) in found:
                raise Refused(f"{where} repeats the {side} side of {case}.")
            found[case, side] = _values(cells, where)
    if not any(values.measured or values.grade for values in found.values()):
        raise Refused(
            f"{file.name} gives no measurement; it needs columns such as 'side' and '{STENOSIS}',"
            f" or 'left_{STENOSIS}'."
        )
    percents = [values.measured.get(STENOSIS, 0) for values in found.values()]
    if max(percents) <= 1 and any(percent % 1 for percent in percents):
        raise Refused(f"The stenoses in {file.name} look like fractions; give them in percent.")
    return found


def _by_side(row: dict[str, str], where: str) -> dict[str, dict[str, str]]:
    if "side" in row and row.keys() & _FIELDS.keys():
        if row["side"] == "unknown_side":  # in arteries.csv, beside an empty left and right
            return {}
        if not (side := _SIDE_WORDS.get(row["side"].casefold())):
            raise Refused(f"{where} has the side '{row['side']}', which is not left or right.")
        return {side: {field: row[field] for field in _FIELDS if field in row}}
    return {
        side: {field: row[f"{side}_{field}"] for field in _FIELDS if f"{side}_{field}" in row}
        for side in SIDES
    }


def _values(cells: dict[str, str], where: str) -> Values:
    values = Values()
    for field, cell in cells.items():
        if (text := cell.casefold()) in _MISSING:
            continue
        if field in (STENOSIS, _GRADE) and _OCCLUDED.fullmatch(text):
            values.grade, values.why_no_stenosis = "severe", cell
        elif field == _GRADE:
            if text not in _GRADES:
                raise Refused(f"{where} has the grade '{cell}', not one of {', '.join(_GRADES)}.")
            values.grade = _GRADES[text]
        elif _NUMBER.fullmatch(text):
            values.measured[field] = float(text.rstrip("% ").replace(",", "."))
        else:
            raise Refused(f"{where} has '{cell}' for {field}, which is no number from 0 up.")
    if (percent := values.measured.get(STENOSIS)) is not None:
        if percent > 100:
            raise Refused(f"{where} has a stenosis of more than 100 %.")
        values.grade = values.grade or grade_of(int(percent), has_plaque=False)
    return values
