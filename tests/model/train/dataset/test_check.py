import shutil

import numpy as np
import pytest
import SimpleITK as sitk

from model.errors import Refused
from tests import necks
from tests.model.train.datasets import edit_voxels, plan_for, save, write_dataset


def shrink_label_one(voxels):
    voxels.flat[np.flatnonzero(voxels == 1)[20:]] = 0
    return voxels


def test_every_problem_is_listed_at_once_by_file(tmp_path, capsys):
    write_dataset(tmp_path, 12)
    (tmp_path / "labels/c0.nii").unlink()
    elsewhere = sitk.ReadImage(tmp_path / "labels/c1.nii")
    elsewhere.SetOrigin((500, 0, 0))
    save(elsewhere, tmp_path / "labels/c1.nii")
    edit_voxels(tmp_path / "labels/c2.nii", lambda voxels: np.uint8([0, 1, 5])[voxels])
    edit_voxels(tmp_path / "labels/c3.nii", shrink_label_one)
    (tmp_path / "images/c4.nii").write_text("not a scan")
    (tmp_path / "images/c5.nii").unlink()
    edit_voxels(tmp_path / "images/c6.nii", np.zeros_like)

    with pytest.raises(Refused, match="6 error"):
        plan_for(tmp_path, preset="carotid")

    said = capsys.readouterr().err
    for line in (
        "Error: images/c0.nii: It has no label",
        "Error: labels/c1.nii: The mask does not overlap",
        "Error: labels/c2.nii: Unknown value 5",
        "Warning: labels/c3.nii: Outlying volume: vessel is 0.02 mL",
        "Error: images/c4.nii: ",
        "Error: labels/c5.nii: It has no image",
        "Error: images/c6.nii: The scan is empty",
    ):
        assert line in said
    assert "c7" not in said


def test_a_scan_in_other_units_among_cts_is_a_warning(tmp_path, capsys):
    write_dataset(tmp_path, 5)
    for number in range(4):
        edit_voxels(tmp_path / f"images/c{number}.nii", lambda v: np.where(v < 0, -1000, v))
    assert plan_for(tmp_path).card.channels[0].modality == "CT"
    assert "Warning: images/c4.nii: Unlike most cases it has no air" in capsys.readouterr().err


def test_the_test_folder_is_never_opened(tmp_path):
    write_dataset(tmp_path, 4, "imagesTr/c{}.nii", "labelsTr/c{}.nii")
    for folder in ("imagesTs", "labelsTs"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "c9.nii").write_text("would be refused if it were read")
    plan = plan_for(tmp_path)
    assert sorted(plan.training + plan.validation) == ["c0", "c1", "c2", "c3"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"labels": ', "cannot be read as JSON"),
        ("[]", "not valid"),
        ('{"labels": {"vessel": "one"}}', "not valid in labels"),
        ('{"labels": {"1": "wall", "2": "wall"}}', "same name"),
        ('{"labels": {"vessel": 1, "plaque": 1}}', "shares its value"),
        ('{"labels": {"background": 0}}', "no label but background"),
    ],
)
def test_a_bad_description_is_refused_with_its_cause(text, cause, tmp_path):
    write_dataset(tmp_path, 2)
    (tmp_path / "dataset.json").write_text(text)
    with pytest.raises(Refused, match=cause):
        plan_for(tmp_path)


SIX = [f"case{number}" for number in range(1, 7)]


def warnings_for(tmp_path, capsys, mask_of, **options):
    """`mask_of(mask, is_odd)` gives each case's mask. The odd case is case3."""

    def label(folder, name, neck):
        mask = mask_of(neck.mask, name == "case3").astype(np.uint8)
        necks.nifti(folder / f"{name}.nii", mask, neck.affine)

    plan_for(necks.dataset(tmp_path, SIX, label), **options)
    return [line for line in capsys.readouterr().err.splitlines() if line.startswith("Warning")]


@pytest.mark.parametrize("modality", ["ct", "mra"])
@pytest.mark.parametrize("change", [lambda mask: mask[:, ::-1], lambda mask: np.roll(mask, 14, 2)])
def test_a_label_off_its_anatomy_is_named(tmp_path, capsys, change, modality):
    said = warnings_for(tmp_path, capsys, lambda m, odd: change(m) if odd else m, channels=modality)
    assert "flipped or shifted" in said[0]
    assert all("case3" in line for line in said)


@pytest.mark.parametrize("labels", ["left_carotid,right_carotid", "one,other"])
def test_swapped_sides_are_named(tmp_path, capsys, labels):
    left = np.arange(necks.COLUMNS) >= necks.COLUMNS / 2
    sided = lambda mask, odd: (mask == 1) * np.where(left != odd, 1, 2)  # noqa: E731
    (said,) = warnings_for(tmp_path, capsys, sided, labels=labels)
    assert "case3.nii: Its" in said
    assert "sides may be swapped" in said


def test_a_scan_under_two_names_is_one_patient_however_it_is_stored(tmp_path, capsys):
    write_dataset(tmp_path, 6)
    save(
        sitk.DICOMOrient(sitk.ReadImage(tmp_path / "images/c1.nii"), "RAI"),
        tmp_path / "images/c4.nii",
    )
    shutil.copy(tmp_path / "labels/c1.nii", tmp_path / "labels/c4.nii")
    assert plan_for(tmp_path).validation == ("c1", "c4")
    assert "c1 and c4 are the same scan" in capsys.readouterr().err


def test_offset_values_stop_a_dataset_of_cts_unless_all_have_them(tmp_path, capsys):
    necks.dataset(tmp_path, SIX)
    for name in SIX:
        edit_voxels(tmp_path / f"images/{name}.nii.gz", lambda voxels: voxels + 1024)
        if name == "case1":
            with pytest.raises(Refused, match="1 error"):
                plan_for(tmp_path, preset="carotid")
            assert "case1.nii.gz: The scan's values" in capsys.readouterr().err
    assert plan_for(tmp_path, preset="carotid").card.channels[0].hounsfield is False
