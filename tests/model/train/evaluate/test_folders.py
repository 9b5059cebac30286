import csv
import json

import numpy as np
import pytest
import SimpleITK as sitk
from matplotlib.image import imread

from model.card import NamedValues
from model.errors import Refused
from model.report.schema import ModelSummary, Report
from model.scans.itk import from_image
from model.scans.write import write_seg_nrrd
from model.train.evaluate.folders import evaluate_folders
from model.train.evaluate.output import save_evaluation
from model.train.evaluate.text import format_summary
from tests import necks

CAROTID = {1: "vessel", 2: "plaque"}


def image(vessel=slice(2, 12), plaque=slice(0), values=(1, 2)):
    """Two rods along z. A slice of the vessel is 0.016 mL, one of the plaque 0.004 mL."""
    voxels = np.zeros((16, 14, 12), np.uint8)
    voxels[vessel, 2:6, 2:6], voxels[plaque, 8:10, 8:10] = values
    result = sitk.GetImageFromArray(voxels)
    result.SetSpacing((0.5, 1, 2))
    return result


@pytest.fixture
def write(tmp_path):
    def to(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, sitk.Image):
            sitk.WriteImage(content, path)
        else:
            path.write_text(json.dumps(content))

    return to


@pytest.fixture
def evaluate(tmp_path):
    return lambda **options: evaluate_folders(tmp_path / "predicted", tmp_path / "true", **options)


@pytest.fixture
def cohort(write):
    write("dataset.json", {"labels": {"background": 0, "vessel": 1, "plaque": 2}})
    for case, predicted, true in [
        ("=a", image(slice(2, 7)), image()),
        ("b", image(plaque=slice(2, 4)), image()),
        ("c", image(), image(plaque=slice(2, 4))),
        ("d", image(plaque=np.r_[2:4, 14]), image(plaque=np.r_[2:4, 8])),
    ]:
        write(f"predicted/{case}.nii.gz", predicted)
        write(f"true/{case}.nii.gz", true)


@pytest.mark.usefixtures("cohort")
def test_scores_worked_out_by_hand(evaluate):
    result = evaluate()
    assert list(result.summary) == ["vessel", "plaque", "foreground"]
    first = result.scores[0]
    assert (first.case, first.label, first.hd95) == ("=a", "vessel", 10)
    assert (first.dice, first.true_ml, first.volume_error_ml, first.volume_error_percent) == (
        pytest.approx((2 / 3, 0.16, -0.08, -50))
    )
    vessel, plaque = result.summary["vessel"], result.summary["plaque"]
    assert (vessel.dice.mean, vessel.dice.sd) == pytest.approx((11 / 12, np.std([2 / 3, 1, 1, 1])))
    assert (plaque.dice.mean, plaque.dice.cases, plaque.hd95.cases) == (pytest.approx(2 / 9), 3, 1)
    assert (plaque.both_empty, plaque.missed, plaque.spurious) == (1, 1, 1)
    assert (plaque.true_lesions, plaque.detected_lesions) == (3, 1)
    assert plaque.false_positives_per_scan == 0.5
    assert result.mean_dice == pytest.approx((11 / 12 + 2 / 9) / 2)
    assert evaluate(convention="carotid").summary["plaque"].dice.mean == pytest.approx(5 / 12)


@pytest.mark.usefixtures("cohort")
def test_outputs(evaluate, tmp_path):
    result, out = evaluate(), tmp_path / "out"
    assert "91.67 ± 14.43" in format_summary(result)
    assert "Both masks empty: Dice left out" in format_summary(result)
    save_evaluation(result, out)
    cases, summary = (
        list(csv.DictReader((out / name).read_text().splitlines()))
        for name in ("cases.csv", "summary.csv")
    )
    assert (len(cases), cases[0]["case"], cases[1]["dice"]) == (12, "'=a", "")
    assert float(summary[0]["dice_mean"]) == pytest.approx(11 / 12)
    assert json.loads((out / "evaluation.json").read_text())["summary"]["plaque"]["missed"] == 1
    assert imread(out / "bland_altman.png").std() > 0


def test_the_results_of_segment_against_a_dataset_numbered_otherwise(write, evaluate):
    model = ModelSummary(name="m", sha256="0", synthetic=True, channels=("ct",), labels=CAROTID)
    write("predicted/a_0000/report.json", Report(model=model, scan={}, volumes_ml={}).model_dump())
    write("predicted/a_0000/mask.nii.gz", image(plaque=slice(4)))
    write("predicted/a_0000/uncertainty.nii.gz", image())
    write("dataset.json", {"labels": {"0": "background", "1": "Plaque", "2": "Vessel"}})
    write("true/a_seg.nrrd", image(plaque=slice(4), values=(2, 1)))
    write("true/._a.nii.gz", "left by macOS")
    result = evaluate()
    assert {s.label: s.dice for s in result.scores} == {"vessel": 1, "plaque": 1, "foreground": 1}
    assert (result.synthetic, result.warnings) == (True, [])
    write("dataset.json", {"labels": {"plaque": 1, "calcium": 2}})
    with pytest.raises(Refused, match="neither by name nor by value"):
        evaluate()
    assert evaluate(true_names="1=plaque,2=vessel").scores == result.scores


@pytest.mark.parametrize("orientation", ["RAS", "SPL", "IRA"])
def test_masks_meet_in_patient_space(write, evaluate, orientation):
    write("predicted/a.nii.gz", sitk.DICOMOrient(image(slice(2, 7)), orientation))
    write("true/a.mha", image())
    first = evaluate().scores[0]
    assert (first.label, first.dice, first.hd95) == ("label_1", pytest.approx(2 / 3), 10)


@pytest.mark.parametrize("cropped", ["predicted", "true"])
def test_a_cropped_mask_hides_nothing_of_the_other(write, evaluate, cropped):
    for folder in ("predicted", "true"):
        write(f"{folder}/a.nii", image()[:, :, 2:7] if folder == cropped else image())
    assert evaluate().scores[0].dice == pytest.approx(2 / 3)


def test_slicer_segments_are_matched_by_name(write, evaluate, tmp_path):
    write("predicted/a.nii.gz", image(plaque=slice(4)))
    (tmp_path / "true").mkdir()
    drawn = from_image(image(plaque=slice(4), values=(2, 1)))
    write_seg_nrrd(drawn, {1: "plaque", 2: "vessel"}, tmp_path / "true/a.seg.nrrd")
    with pytest.raises(Refused, match="--model"):
        evaluate()
    assert evaluate(convention="carotid").mean_dice == 1


def test_ignored_voxels_do_not_count(write, evaluate):
    write("dataset.json", {"labels": {"background": 0, "vessel": 1, "ignore": 2}})
    write("predicted/a.nii.gz", image(plaque=slice(4), values=(1, 1)))
    write("true/a.nii.gz", image(plaque=slice(9)))
    assert {s.label: s.dice for s in evaluate().scores} == {"vessel": 1, "foreground": 1}


def test_brats_regions_and_an_unknown_value(write, evaluate):
    write("predicted/a.nii.gz", image(plaque=slice(4), values=(1, 3)))
    write("true/a.nii.gz", image(plaque=slice(4), values=(3, 4)))
    result = evaluate(convention="brats")
    assert result.summary["tumour_core"].dice.mean == pytest.approx(2 * 160 / (176 + 160))
    assert result.warnings == ["Values that are none of the labels: 4."]


def test_gaps_and_bad_files_are_named(write, evaluate):
    with pytest.raises(Refused, match="no folder"):
        evaluate()
    for name in ("predicted/a", "predicted/c", "true/a", "true/b"):
        write(f"{name}.nii.gz", image())
    with pytest.raises(Refused, match=r"no prediction for b;"):
        evaluate()
    assert {s.case for s in evaluate(cases=["a"]).scores} == {"a"}
    with pytest.raises(Refused, match="no mask for c"):
        evaluate(cases=["a", "c"])
    write("predicted/b.nii.gz", "not a mask")
    with pytest.raises(Refused, match=r"predicted/b\.nii\.gz"):
        evaluate()
    write("predicted/b.nii.gz", image())
    assert evaluate().warnings == ["Not scored, having no true mask: c."]
    write("predicted/b.nrrd", image())
    with pytest.raises(Refused, match="two masks for b"):
        evaluate()


def test_true_masks_are_read_as_the_training_masks_were(write, evaluate):
    numbering = NamedValues(names={1: "plaque", 2: "vessel"})
    model = ModelSummary(
        name="m",
        sha256="0",
        synthetic=False,
        channels=("ct",),
        labels=CAROTID,
        training_labels=numbering,
    )
    write("predicted/a/report.json", Report(model=model, scan={}, volumes_ml={}).model_dump())
    write("predicted/a/mask.nii.gz", image(plaque=slice(4)))
    write("true/a.nii", image(plaque=slice(4), values=(2, 1)))
    result = evaluate()
    assert (result.mean_dice, "1 plaque, 2 vessel" in result.warnings[0]) == (1, True)
    assert evaluate(true_names="vessel,plaque").mean_dice == 0


@pytest.mark.parametrize(
    ("predicted", "true"),
    [("img_07", "label_07"), ("07/imaging", "07/segmentation"), ("07_pred", "07_gt")],
)
def test_masks_pair_as_they_do_in_training(write, evaluate, predicted, true):
    write(f"predicted/{predicted}.nii", image())
    write(f"true/{true}.nii", image(values=(255, 0)))
    assert [(s.case, s.dice) for s in evaluate().scores] == [("07", 1)] * 2


def test_another_visit_s_prediction_is_never_scored(write, evaluate):
    write("predicted/p1_followup.nii", image())
    write("true/p1.nii", image())
    with pytest.raises(Refused, match="no prediction for p1"):
        evaluate()


@pytest.mark.parametrize("predicted", ["plain", "structures"])
@pytest.mark.parametrize("true", ["structures", "default names", "seg", "rtstruct"])
def test_either_folder_may_hold_any_kind_of_mask(tmp_path, evaluate, predicted, true):
    neck = necks.neck(slices=8)
    slices = necks.series(tmp_path / "study", neck.scan, neck.affine)
    unnamed = {1: "Segment_1", 2: "Segment_2"}
    writers = {
        "plain": lambda to: necks.nifti(to / "p1.nii", neck.mask, neck.affine),
        "structures": lambda to: [
            necks.nifti(to / f"p1/{name}.nii", np.uint8(neck.mask == value), neck.affine)
            for value, name in CAROTID.items()
        ],
        "default names": lambda to: necks.slicer(
            to / "p1.seg.nrrd", neck.mask, neck.affine, unnamed
        ),
        "seg": lambda to: necks.dicom_seg(to / "p1.dcm", slices, neck.mask, CAROTID),
        "rtstruct": lambda to: necks.rtstruct(to / "p1/RS", slices, neck.discs),
    }
    writers[predicted](tmp_path / "predicted")
    writers[true](tmp_path / "true")
    result = evaluate(true_names="vessel,plaque")
    assert {score.case for score in result.scores} == {"p1"}
    assert result.mean_dice > (0.99 if true == "rtstruct" else 0.9999)


def test_a_true_mask_with_lps_taken_for_ras_is_not_scored_turned(tmp_path, evaluate):
    neck = necks.neck(slices=8)
    necks.nifti(tmp_path / "predicted/a.nii", neck.mask, neck.affine)
    necks.nifti(tmp_path / "true/a.nii", neck.mask, np.diag([-1, -1, 1, 1]) @ neck.affine)
    with pytest.raises(Refused, match="headers are ignored"):
        evaluate()


def test_a_true_mask_that_lost_its_header_is_not_scored_mirrored(tmp_path, evaluate):
    neck = necks.neck(slices=8, origin=(0, 0, 0)).flipped(0)
    necks.itk(tmp_path / "predicted/a.nii", neck.mask, neck.affine)
    necks.itk(tmp_path / "true/a.nii", neck.mask, np.diag([0.5, 0.5, 1, 1]))
    with pytest.raises(Refused, match="lost its origin and direction"):
        evaluate()


@pytest.mark.parametrize(
    ("scan", "masks"),
    [
        ("p1", ["p1_seg"]),
        ("p1_ct", ["p1_mask"]),
        ("volume-p1", ["segmentation-p1"]),
        ("p1/ct", ["p1/vessel", "p1/plaque"]),
    ],
)
def test_scans_beside_the_true_masks_are_passed_over(tmp_path, evaluate, scan, masks):
    neck = necks.neck(slices=8)
    necks.nifti(tmp_path / "predicted/p1.nii", neck.mask, neck.affine)
    necks.nifti(tmp_path / f"true/{scan}.nii", neck.scan, neck.affine)
    for value, name in enumerate(masks, start=1):
        voxels = np.uint8(neck.mask == value) if len(masks) > 1 else neck.mask
        necks.nifti(tmp_path / f"true/{name}.nii", voxels, neck.affine)
    assert evaluate(true_names="vessel,plaque").mean_dice == 1
