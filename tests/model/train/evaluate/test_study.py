"""`evaluate` with patients, a second model, true carotid masks and a reader's table."""

import csv
import json

import pytest
import SimpleITK as sitk
from matplotlib.image import imread

from model.card import CAROTID_LABELS
from model.report.carotid.schema import DEFINITIONS, CarotidReport, Side
from model.report.carotid.stenosis import grade_of
from model.report.schema import ModelSummary, Report
from model.results.saved import write_report
from model.scans.write import write_nifti
from tests.app.cli.running import refusal, succeed
from tests.model.report.carotid import shapes
from tests.model.train.evaluate.test_folders import image

MODEL = ModelSummary(name="m", sha256="0", synthetic=False, channels=("ct",), labels=CAROTID_LABELS)
STENOSIS = "stenosis_nascet_percent"


def save(path, mask):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(mask, path)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def evaluated(*arguments):
    return json.loads(succeed("evaluate", *arguments, "--json"))


def test_two_models_are_compared_by_patient(tmp_path):
    a, b, true, out = (tmp_path / name for name in ("a", "b", "true", "out"))
    names = [f"patient{n}_visit{visit}" for n in range(6) for visit in (1, 2)]
    for at, name in enumerate(names):
        save(true / f"{name}.nii", image())
        save(a / f"{name}.nii", image(slice(2, 11)))
        save(b / f"{name}.nii", image(slice(2, 5 + at // 2)))
    assert "Patients: 6." in succeed("evaluate", a, true, "--against", b, "--out", out)
    dice = rows(out / "comparison.csv")[0]
    expected = 18 / 19 - sum(2 * n / (10 + n) for n in range(3, 9)) / 6
    assert float(dice["difference"]) == pytest.approx(expected)
    assert 0 < float(dice["difference_ci_low"]) < expected < float(dice["difference_ci_high"])
    assert (float(dice["p_value"]), dice["cases"]) == (2 / 2**6, "12")

    table = tmp_path / "patients.csv"
    table.write_text("id,patient\n" + "".join(f"{n},p{at // 3}\n" for at, n in enumerate(names)))
    found = evaluated(b, true, "--patients", table, "--tolerance", 20, "--out", out)
    assert {score["patient"] for score in found["scores"]} == {1, 2, 3, 4}
    assert (found["mean_dice_ci"], found["scores"][0]["surface_dice"]) == (None, 1)
    assert not (out / "comparison.csv").exists()
    table.write_text("id,patient\npatient0_visit1,a\n")
    assert "no patient for patient0_visit2" in refusal("evaluate", a, true, "--patients", table)


def test_carotid_masks_are_measured_side_by_side(tmp_path):
    trunk, external = shapes.left_carotid()
    right = shapes.mirrored([trunk, external])
    for name, diameter in (("predicted", 3), ("true", 2)):
        tubes = [trunk.narrowed(18, diameter), external, *right]
        mask, _ = shapes.draw(tubes, box=[(-36, -14, -49), (36, 16, 74)])
        (tmp_path / name).mkdir()
        write_nifti(mask, tmp_path / name / "a.nii")
    folders, out = (tmp_path / "predicted", tmp_path / "true"), tmp_path / "out"
    found = evaluated(*folders, "--labels", "vessel,plaque", "--out", out)["carotid"]
    left, other = rows(out / "carotid_sides.csv")
    assert float(left[f"reference_{STENOSIS}"]) == pytest.approx(60, abs=5)
    assert float(left[f"predicted_{STENOSIS}"]) == pytest.approx(40, abs=5)
    assert other[f"predicted_{STENOSIS}"] == other[f"reference_{STENOSIS}"] != ""
    assert found["grades"]["table"] == [[1, 0, 0], [1, 0, 0], [0, 0, 0]]
    assert "calcified_volume_ml" not in found["measurements"]  # there is no scan
    assert imread(out / "carotid_agreement.png").std() > 0
    assert not evaluated(*folders, "--labels", "vessel,plaque", "--no-measurements")["carotid"]


@pytest.fixture
def results(tmp_path):
    def side(percent):
        if percent is None:
            return Side(lumen_volume_ml=1, null_reasons={STENOSIS: "Broken."})
        grade = grade_of(percent, has_plaque=True)
        return Side(lumen_volume_ml=1, stenosis_nascet_percent=percent, stenosis_grade=grade)

    for case, left, right in [("a", 72, 10), ("b", 45, None), ("c", 55, 20)]:
        save(tmp_path / f"results/{case}/mask.nii.gz", image())
        carotid = CarotidReport(definitions=DEFINITIONS, left=side(left), right=side(right))
        report = Report(model=MODEL, scan={}, volumes_ml={}, carotid=carotid)
        write_report(report, tmp_path / "results" / case)
    return tmp_path / "results"


@pytest.mark.parametrize(
    "text",
    [
        "id,side,stenosis\na,L,70\na,R,12.5\nb,L,50\nb,R,occluded\nc,left,49\nc,right,NA\n"
        "d,L,80\nd,R,\n",
        "Read\nCase;Left NASCET (%);Right NASCET (%)\nA;70 %;12,5\nb;50;Occluded\nc;49;\nd;80;-",
    ],
    ids=["by artery", "by scan"],
)
def test_a_readers_table_with_every_side_counted(tmp_path, results, text):
    (tmp_path / "reader.csv").write_text(text)
    options = ("--reader", tmp_path / "reader.csv")
    found = evaluated(results, *options)
    stenosis, at_50 = (
        found["carotid"]["measurements"][STENOSIS],
        found["carotid"]["detection"]["50"],
    )
    assert [stenosis[key] for key in ("pairs", "withheld", "no_reference", "neither")] == [
        4,
        1,
        1,
        2,
    ]
    assert stenosis["bias"]["value"] == pytest.approx((2 - 2.5 - 5 + 6) / 4)
    assert (at_50["sensitivity"]["value"], at_50["specificity"]["value"]) == (0.5, 0.5)
    assert (at_50["withheld_positives"], at_50["sensitivity_with_withheld"]["value"]) == (2, 0.25)
    assert found["carotid"]["detection"]["70"]["sensitivity"]["value"] == 1
    assert found["warnings"] == ["Counted as withheld, having no result: d."]
    assert "Withheld: 2." in succeed("evaluate", results, *options, "--out", tmp_path / "out")
    assert rows(tmp_path / "out/carotid_sides.csv")[3]["predicted_why_no_stenosis"] == "Broken."


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,side,stenosis\na,L,50-69", "no number"),
        ("id,side,stenosis\na,L,0.7", "fractions"),
        ("id,side,stenosis\na,L,170", "more than 100"),
        ("id,side,stenosis\na,L,62,5", "more cells"),
        ("id,side,stenosis\na,both,70", "not left or right"),
        ("id,side,stenosis\na,L,70\na,left,60", "repeats"),
        ("id,side,grade\na,L,bad", "the grade 'bad'"),
        ("id,stenosis\na,70", "gives no measurement"),
        ("id,side,stenosis\nz,L,70", "No id"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, results, text, cause):
    (tmp_path / "reader.csv").write_text(text)
    assert cause in refusal("evaluate", results, "--reader", tmp_path / "reader.csv")
