import csv
import io

import pytest

from model.report.carotid.schema import CarotidReport, Side
from model.report.schema import ModelSummary, Report
from model.report.table import report_row, to_csv

MODEL = ModelSummary(
    name="m", sha256="ab", synthetic=True, channels=("ct",), labels={1: "vessel", 2: "plaque"}
)


def carotid_report(**sides):
    volumes_ml = {"vessel": 3.0, "plaque": 0.5}
    carotid = CarotidReport(**sides)
    return Report(
        model=MODEL, scan={}, volumes_ml=volumes_ml, warnings=["A.", "B."], carotid=carotid
    )


def parsed(rows):
    return list(csv.DictReader(io.StringIO(to_csv(rows), newline="")))


def test_a_row_holds_each_side_s_values_and_why_any_is_missing():
    left = Side(
        lumen_volume_ml=3,
        plaque_volume_ml=0.5,
        min_lumen_distance_mm=-4.5,
        min_lumen_position_lps_mm=(1, -2, 3),
        null_reasons={
            "stenosis_nascet_percent": "No reference.",
            "stenosis_grade": "No reference.",
        },
    )
    one = report_row(carotid_report(left=left, null_reasons={"right": "Not found."}))
    (row,) = parsed([one])
    assert (
        row.items()
        >= {
            "model_sha256": "ab",
            "synthetic": "true",
            "vessel_ml": "3.0",
            "left_plaque_volume_ml": "0.5",
            "left_min_lumen_distance_mm": "-4.5",
            "left_min_lumen_position_lps_y_mm": "-2.0",
            "left_stenosis_nascet_percent": "",
            "left_null_reasons": "stenosis_nascet_percent, stenosis_grade: No reference.",
            "right_plaque_volume_ml": "",
            "right_null_reasons": "Not found.",
            "warnings": "A. | B.",
        }.items()
    )
    assert list(report_row(carotid_report(right=left))) == list(one)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r\n=1"])
def test_text_never_becomes_a_formula(text):
    assert parsed([{text: text}]) == [{f"'{text}": f"'{text}"}]


def test_text_stays_one_cell_where_a_spreadsheet_splits_at_semicolons():
    lines = io.StringIO(to_csv([{"id": "a;=1+1", "n": 2}]), newline="")
    assert not any(cell.startswith("=") for row in csv.reader(lines, delimiter=";") for cell in row)


def test_rows_with_other_columns_share_one_header():
    assert parsed([{"id": 'a,"b"\n'}, {"id": "c", "ml": 1}]) == [
        {"id": 'a,"b"\n', "ml": ""},
        {"id": "c", "ml": "1"},
    ]
