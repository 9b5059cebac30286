from model.report.carotid.schema import CarotidReport, Side
from model.report.schema import ModelSummary, Report
from model.report.table import report_row
from tests.model.test_tables import parsed

MODEL = ModelSummary(
    name="m", sha256="ab", synthetic=True, channels=("ct",), labels={1: "vessel", 2: "plaque"}
)


def carotid_report(**sides):
    volumes_ml = {"vessel": 3.0, "plaque": 0.5}
    carotid = CarotidReport(**sides)
    return Report(
        model=MODEL, scan={}, volumes_ml=volumes_ml, warnings=["A.", "B."], carotid=carotid
    )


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


def test_a_side_whose_plaque_is_withheld_has_no_count_of_plaques():
    left = Side(lumen_volume_ml=3, null_reasons={"plaque_volume_ml": "It may be a vein."})
    row = report_row(carotid_report(left=left))
    assert row["left_plaque_volume_ml"] is row["left_plaque_count"] is None
